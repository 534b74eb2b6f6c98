"""What tasks give and learners take. Nothing here knows a particular task, or imports torch."""
