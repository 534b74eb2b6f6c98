"""Mixed-fidelity reinforcement learning for aircraft conflict resolution.

Importing the package registers its Gymnasium environments; their code loads on first use.
"""

import gymnasium

from mifi import sources  # noqa: F401  (notes what the files hold before any of them is loaded)

ENVIRONMENT_IDS = {
    "lofi": "mifi/SectorLoFi-v0",
    "twin": "mifi/SectorTwin-v0",
    "bluesky": "mifi/SectorHiFi-v0",
}

for _simulator, _id in ENVIRONMENT_IDS.items():
    gymnasium.register(
        _id,
        entry_point="mifi.sector.environments:SectorEnv",
        vector_entry_point="mifi.sector.environments:SectorVectorEnv",
        kwargs={"simulator": _simulator},
    )
