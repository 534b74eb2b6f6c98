"""The kinds of study besides the curriculum, each with its spec and its analysis."""

# It exports these kinds' specs, and they build on its parts, so it has to load first.
import mifi.spec  # noqa: F401
