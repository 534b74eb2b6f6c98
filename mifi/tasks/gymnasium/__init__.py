"""Any registered Gymnasium environments as a study's simulators."""
