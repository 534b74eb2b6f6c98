"""Specs before they are launched: the form, the presets and the preview."""
