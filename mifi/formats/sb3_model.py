"""What a Stable-Baselines3 `model.zip` says of itself, read without unpickling and without torch.

SB3 saves each value that is not JSON as a pickle, with a description in text beside it. Only
those descriptions are read.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from gymnasium.spaces import Space, flatdim

from mifi.core.sets import SetLayout
from mifi.formats.sb3_spaces import read_space
from mifi.formats.sources import FormatError, SourceFile, open_files

MAX_MODEL_BYTES = 512 * 2**20
"""Of the zip, and of each file of tensors in it."""
MAX_DATA_BYTES = 64 * 2**20
"""Of its settings, which include the last observation of each environment."""
TRAINED_ON = "mifi_trained_on"
"""The setting in which MiFi Lab's own models note their task and its simulators."""
_PICKLE = ":serialized:"
_CLASS = re.compile(r"<class '([\w.<>]+)'>")
_CONSTRUCTOR = re.compile(r"<function (\w+)\.__init__ at ")


@dataclass(frozen=True)
class NamedClass:
    """A class that a model's settings name. Nothing has been imported for it."""

    path: str
    """Such as `torch.nn.modules.activation.ReLU`."""


@dataclass(frozen=True)
class SavedModel:
    """A `model.zip` whose settings have been read."""

    name: str
    content: bytes
    algorithm: str | None
    """SB3 does not save it. None if the policy and the settings do not tell."""
    policy: NamedClass
    policy_kwargs: dict[str, Any]
    """Each is JSON, a `NamedClass`, or the text of an object that only its pickle holds."""
    observation_space: Space[Any]
    action_space: Space[Any]
    settings: Mapping[str, Any]
    """All of SB3's `data`."""
    sb3_version: str

    def set_widths(self) -> tuple[int, int] | None:
        """As `SetLayout.widths`, if it has one of the lab's encoders. Raises `FormatError`."""
        if "encoder" not in self.policy_kwargs:
            return None
        try:
            layout = SetLayout(**self.policy_kwargs["encoder"]["layout"])
            return layout.widths(flatdim(self.observation_space))
        except (TypeError, KeyError) as error:
            raise FormatError(self.name, f"has damaged policy_kwargs ({error!s:.100})") from None

    def tensor_file(self, part: str) -> bytes:
        """What torch saved as `policy`, `pytorch_variables` or an optimiser's name."""
        with _members(self.name, self.content) as members:
            content = _read(self.name, members, f"{part}.pth", MAX_MODEL_BYTES)
        if not content.startswith(b"PK"):
            cause = f"has a {part}.pth that is damaged, or from a torch before 1.6; save it again"
            raise FormatError(self.name, cause)
        with _members(f"{self.name}, {part}.pth", content) as tensors:
            _check_size(self.name, f"{part}.pth", sum(file.size for file in tensors.values()))
        return content


def read_model_file(file: SourceFile) -> SavedModel:
    """As `read_model`. One that is too large is not read into memory."""
    name = "".join(filter(str.isprintable, PureWindowsPath(file.name).name))[:200] or "model.zip"
    _check_size(name, "content", file.size)
    with file.open() as opened:
        return read_model(name, opened.read(MAX_MODEL_BYTES + 1))


def read_model(name: str, content: bytes) -> SavedModel:
    """Raises `FormatError`, which names the cause, for anything but a model that SB3 has saved."""
    _check_size(name, "content", len(content))
    with _members(name, content) as members:
        text = _read(name, members, "data", MAX_DATA_BYTES)
        version = _read(name, members, "_stable_baselines3_version", 100)
    try:
        settings = json.loads(text)
        policy, arguments = _policy(settings["policy_class"]), _arguments(settings["policy_kwargs"])
        spaces = [_space(name, settings, role) for role in ("observation", "action")]
    except FormatError:
        raise
    except KeyError as error:
        raise FormatError(name, f"is no whole SB3 model: its data has no {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FormatError(name, f"has damaged data ({error!s:.200})") from None
    return SavedModel(
        name,
        content,
        _algorithm(policy, arguments, settings),
        policy,
        arguments,
        spaces[0],
        spaces[1],
        settings,
        re.sub(r"[^\w.+]", "", version.decode("ascii", "ignore")),
    )


@contextmanager
def _members(name: str, content: bytes) -> Iterator[dict[str, SourceFile]]:
    if not content.startswith(b"PK"):
        raise FormatError(name, "is not a zip; give the file that SB3's model.save() wrote")
    whole = SourceFile(
        name.removesuffix(".zip") + ".zip", len(content), lambda: io.BytesIO(content)
    )
    with open_files([whole]) as source:
        yield {file.name: file for file in source.files}


def _read(name: str, members: Mapping[str, SourceFile], member: str, limit: int) -> bytes:
    if member not in members:
        cause = f"holds no file named {member}; give the file that SB3's model.save() wrote"
        # A zip that has lost its end is taken for the last of torch's zips within it.
        if any(each.endswith("/data.pkl") for each in members):
            cause = "is cut short, or is a file of torch's and not the zip that model.save() wrote"
        elif inner := [each for each in members if each.endswith((f"/{member}", ".zip"))]:
            cause += f", and not a zip around it (it holds {inner[0]:.100})"
        raise FormatError(name, cause)
    _check_size(name, member, members[member].size, limit)
    with members[member].open() as file:
        # Told a size, ZipFile inflates no more than that, whatever the zip claims.
        return file.read(members[member].size + 1)


def _check_size(name: str, what: str, size: int, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_MODEL_BYTES):
        raise FormatError(name, f"has {size:,} bytes of {what}, over the limit of {limit:,}")


def _space(name: str, settings: Mapping[str, Any], role: str) -> Space[Any]:
    saved = settings[f"{role}_space"]
    try:
        return read_space(saved)
    except KeyError as error:
        cause = f"only its pickle has its {error}"
    except (ValueError, TypeError, AssertionError, IndexError, OverflowError, SyntaxError) as error:
        cause = f"{error!s:.400}"
    raise FormatError(name, f"its {role} space cannot be read: {cause}")


def _policy(saved: Mapping[str, Any]) -> NamedClass:
    """The description has the class's module and methods, but not its name."""
    constructor = _CONSTRUCTOR.match(saved.get("__init__", ""))
    return NamedClass(f"{saved['__module__']}.{constructor[1] if constructor else '<unnamed>'}")


def _arguments(saved: Mapping[str, Any]) -> dict[str, Any]:
    def value(given: object) -> object:
        named = _CLASS.fullmatch(given) if isinstance(given, str) else None
        return NamedClass(named[1]) if named else given

    return {key: value(given) for key, given in saved.items() if key not in (":type:", _PICKLE)}


def _algorithm(
    policy: NamedClass, arguments: Mapping[str, Any], settings: Mapping[str, Any]
) -> str | None:
    """From the settings that only that algorithm has."""
    if "top_quantiles_to_drop_per_net" in settings:
        return "TQC"
    if "target_entropy" in settings and "target_update_interval" in settings:
        return "SAC"
    if "target_policy_noise" in settings:
        plain = settings.get("policy_delay") == 1 and not settings.get("target_noise_clip")
        return "DDPG" if plain and arguments.get("n_critics") == 1 else "TD3"
    if "exploration_fraction" in settings:
        return "DQN" if policy.path.startswith("stable_baselines3.") else None
    if "cg_max_steps" in settings:
        return "TRPO"
    if "clip_range" in settings:
        return "PPO"
    return "A2C" if "gae_lambda" in settings else None
