"""The `sources:` section."""

from agentregress.conversations.mapping import FieldMapping
from agentregress.conversations.time_column import DateOrder
from agentregress.files.yaml_reader import Section, Text
from agentregress.times import now, parse_duration, parse_moment

SERVICES = ("langfuse", "langsmith", "phoenix", "arize")


class FilesSource(Section, kw_only=True):
    """Exports on disk: files or folders."""

    path: Text | list[Text] = []
    mapping: FieldMapping | None = None
    date_order: DateOrder | None = None  # for dates like 03/04/2026, where a file does not show it

    @property
    def paths(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path


class ServiceSource(Section, kw_only=True):
    """A tracing service. Its keys come from the environment."""

    host: Text | None = None
    project: Text | None = None
    filter: Text | None = None  # in the service's own language
    since: Text | None = None  # where the first pull starts; each service has its default
    overlap: Text = "6h"  # how far behind the watermark each later pull starts, for late data
    retries: int = 4
    write_back: bool = False

    def __post_init__(self) -> None:
        if self.since:
            parse_moment(self.since, now())
        parse_duration(self.overlap)


class LangfuseSource(ServiceSource, kw_only=True):
    tolerates_foreign_keys = True

    environment: Text | None = None
    trace_name: Text | None = None


class ArizeSource(ServiceSource, kw_only=True):
    overlap: Text = "18h"  # queries by time use an index that is up to 12 hours behind
    space: Text | None = None


class SourcesConfig(Section, kw_only=True):
    """Where conversations come from."""

    tolerates_foreign_keys = True

    files: FilesSource | None = None
    langfuse: LangfuseSource | None = None
    langsmith: ServiceSource | None = None
    phoenix: ServiceSource | None = None
    arize: ArizeSource | None = None
