"""Curriculum studies. Searches and imported studies share much of this."""
