"""How far two of the sector's simulators drift apart."""
