"""Change no table. `migrate` then makes the curves of studies that went back anew."""

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    pass
