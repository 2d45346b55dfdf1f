"""The settings, read from PEERSCOPE_* environment variables. All have defaults. Field names are public."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from peerscope_model.errors import InvalidInputError
from peerscope_model.text.passages import DEFAULT_TEXT_MODEL

ENVIRONMENT_PREFIX = "PEERSCOPE_"
MEBIBYTE = 1 << 20

StringList = Annotated[list[str], NoDecode]  # Separated by commas or spaces, not JSON.


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=ENVIRONMENT_PREFIX, env_ignore_empty=True)

    home: Path = Path("~/.peerscope")
    # URLs may contain passwords, so they are excluded from the repr.
    database_url: str | None = Field(None, repr=False, pattern=r"^(sqlite|postgres|postgresql)(\+\w+)?://")
    redis_url: str | None = Field(None, repr=False, pattern=r"^(redis|rediss|unix)://")
    worker_url: str | None = Field(None, pattern=r"^https?://")
    worker_token: str | None = Field(None, repr=False)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    text_model: str = DEFAULT_TEXT_MODEL
    text_prefix: str | None = None  # By default, the prefix that a known model requires.

    require_keys: bool = False
    cors_origins: StringList = Field(default_factory=list)
    allowed_hosts: StringList = Field(default_factory=list)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    max_body_bytes: PositiveInt = 16 * MEBIBYTE
    max_batch_bytes: PositiveInt = 256 * MEBIBYTE
    max_upload_bytes: PositiveInt = 1024 * MEBIBYTE
    cache_bytes: NonNegativeInt = 64 * MEBIBYTE
    max_in_flight: PositiveInt = 256
    overlay_limit: PositiveInt = 20_000
    workspace_limit: PositiveInt = 20_000
    workspace_cache_rows: PositiveInt = 100_000
    worker_queue: PositiveInt = 4096
    worker_batch: PositiveInt = 64
    keep_snapshots: PositiveInt = 5
    run_jobs: bool = True

    poll_seconds: PositiveFloat = 0.25
    cache_seconds: PositiveInt = 3600
    redis_timeout: PositiveFloat = 0.1
    worker_timeout: PositiveFloat = 30.0
    database_timeout: PositiveFloat = 10.0
    shutdown_seconds: PositiveFloat = 20.0

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Read the environment, and point the libraries' unwritable caches at the home directory.

        Call it before Numba or a model is imported. An error names the invalid variable, never its value.
        """
        try:
            settings = cls(**overrides)
        except ValidationError as error:
            failure = error.errors()[0]
            name = ENVIRONMENT_PREFIX + str(failure["loc"][0]).upper()
            raise InvalidInputError(
                f"{name}: {failure['msg']}.", remedy="Correct or unset it.", field=name
            ) from None
        _redirect_library_caches(settings.cache_directory)
        return settings

    @field_validator("home")
    @classmethod
    def _resolve_home(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("text_model")
    @classmethod
    def _resolve_model_directory(cls, model: str) -> str:
        """Make a path absolute: a snapshot records it, and may be served from another working directory."""
        directory = Path(model).expanduser()
        return str(directory.absolute()) if directory.is_dir() else model

    @field_validator("cors_origins", "allowed_hosts", mode="before")
    @classmethod
    def _split_list(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("device", "log_level", mode="before")
    @classmethod
    def _normalize_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @property
    def snapshots_directory(self) -> Path:
        return self.home / "snapshots"

    @property
    def cache_directory(self) -> Path:
        return self.home / "cache"

    @property
    def jobs_directory(self) -> Path:
        return self.home / "jobs"

    def export_environment(self) -> dict[str, str]:
        """Return the variables that give a child process these settings, overriding any that it inherits."""
        return {ENVIRONMENT_PREFIX + name.upper(): _format_setting(value) for name, value in self}


def _is_writable(directory: Path) -> bool:
    """Return whether a file can be created in `directory`, once its missing parents are."""
    return os.access(next(filter(Path.exists, (directory, *directory.parents))), os.W_OK | os.X_OK)


def _redirect_library_caches(cache_directory: Path) -> None:
    """Replace each unwritable default. A writable one stays, as all homes share its kernels and models."""
    # `Path.expanduser` would raise for a user who has no home directory.
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if not (user_cache.is_absolute() and _is_writable(user_cache)):
        if (user_cache / "huggingface/hub").is_dir():  # Downloaded models load from a read-only cache.
            os.environ.setdefault("HF_HOME", str(user_cache / "huggingface"))
        os.environ["XDG_CACHE_HOME"] = str(cache_directory)  # For Numba, Hugging Face and torch.
        os.environ.setdefault("TRITON_HOME", str(cache_directory))
    if not _is_writable(Path(os.environ.get("TMPDIR") or "/tmp")) and _is_writable(cache_directory):
        (cache_directory / "tmp").mkdir(parents=True, exist_ok=True)
        os.environ["TMPDIR"] = str(cache_directory / "tmp")


def _format_setting(value: object) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return "" if value is None else str(value)
