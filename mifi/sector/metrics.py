"""What the sector measures in an episode, and the settings that give each figure its meaning."""

from mifi.core.metrics import Metric

_LENGTH = ("episode_steps", "step_seconds")
_OF_CONFLICTS = ("separation_nm", *_LENGTH)
OF_REWARD = ("drift_penalty", "intrusion_penalty", "command_penalty", "reward", *_OF_CONFLICTS)
METRICS = (
    Metric(
        "intrusion_steps",
        "Intrusion steps",
        better="lower",
        explanation="Aircraft closer than the minimum, summed over an episode's steps.",
        form="count",
        shown="in_detail",
        defined_by=_OF_CONFLICTS,
        short_name="intrusions",
    ),
    Metric(
        "mean_drift_rad",
        "Mean drift",
        "rad",
        "lower",
        "The angle between the track and the way to the goal, averaged over an episode.",
        shown="in_detail",
        defined_by=_LENGTH,
        short_name="drift",
    ),
    Metric(
        "losses",
        "Losses",
        better="lower",
        explanation="Times that an aircraft comes within the separation minimum.",
        in_training=False,
        form="count",
        shown="by_episode",
    ),
    Metric(
        "losses_per_hour",
        "Losses of separation",
        "per hour",
        "lower",
        "Times that an aircraft comes within the separation minimum, per hour flown.",
        in_training=False,
        shown="in_detail",
        defined_by=("separation_nm",),
    ),
    Metric(
        "closest_nm",
        "Closest approach",
        "NM",
        "higher",
        "Least distance to any other aircraft in an episode.",
        in_training=False,
        shown="in_detail",
        defined_by=_LENGTH,
    ),
    Metric(
        "extra_distance_nm",
        "Extra distance",
        "NM",
        "lower",
        "Distance flown in an episode beyond the progress made towards the goal.",
        in_training=False,
        shown="in_detail",
        defined_by=_LENGTH,
    ),
    Metric(
        "conflict_free_share",
        "Conflict-free episodes",
        better="higher",
        explanation="Share of episodes without any intrusion.",
        in_training=False,
        form="share",
        defined_by=_OF_CONFLICTS,
    ),
    Metric(
        "sector_share",
        "Time in the sector",
        explanation="Share of an episode's steps that end inside the sector. "
        "Straight flight, too, leaves it once it has crossed.",
        in_training=False,
        form="share",
        defined_by=_LENGTH,
    ),
    Metric(
        "outside_share",
        "Flights that stay outside",
        better="lower",
        explanation="Share of episodes that spend under a tenth of their steps in the sector.",
        in_training=False,
        form="share",
        shown="in_detail",
        defined_by=_LENGTH,
        caution="It owes part of its score to staying outside the sector",
    ),
    Metric(
        "heading_commands",
        "Heading commands",
        better="lower",
        explanation="Times in an episode that a track is commanded which differs by 1° or more "
        "from the last one.",
        in_training=False,
        form="count",
        shown="in_detail",
        defined_by=_LENGTH,
    ),
    Metric(
        "reversals",
        "Reversals",
        better="lower",
        explanation="Times in an episode that a turn to one side is followed by one to the other, "
        "each of 1° or more.",
        in_training=False,
        form="count",
        shown="in_detail",
        defined_by=_LENGTH,
    ),
)
