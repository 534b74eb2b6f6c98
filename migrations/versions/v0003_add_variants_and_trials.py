"""Time steps by variant, and add the trials of searches."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
