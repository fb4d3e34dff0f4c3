"""Bounded streams of logged rows, and how they drain to Parquet."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl
from pydantic import ValidationError

from lastword.core.errors import ArtifactError, describe_invalid
from lastword.data.traffic import (
    STREAM_NUMBER,
    CatalogChange,
    Event,
    Impression,
    LoggedRow,
    stream_number,
    stream_position,
)
from lastword.data.traffic_log import Row, TrafficLog, frame_of
from lastword.serving.settings import ServerSpec
from lastword.serving.state.connection import Unavailable, key, now_ms

MAX_ROWS = 200_000
"""A full stream refuses new rows. It never drops one that has not been drained."""
_CHUNK = 5_000
_CLOCK_SLACK_MS = 600_000  # between Redis's clock and a gateway's
# An impression names a catalog change, so that must be in the log first.
_STREAMS: dict[str, type[LoggedRow]] = {
    "changes": CatalogChange,
    "events": Event,
    "impressions": Impression,
}


def stream_key(dataset: str, kind: type[LoggedRow]) -> str:
    return key(dataset, f"stream:{kind.folder}")


def stream_full(what: str) -> Unavailable:
    return Unavailable(
        f"{MAX_ROWS:,} {what} are waiting to be written to the traffic log, so none of these was "
        "taken. Check the free disk space and the server's output, then send them again."
    )


def drain(client: Any, dataset: str, log: TrafficLog, spare_ms: int = 0) -> dict[str, int]:
    """Moves what is in the streams now to the log. It can be interrupted and repeated.

    Events of the last `spare_ms` stay, so that gateways find them there.
    """
    end = str(now_ms() - spare_ms) if spare_ms else "+"
    return {
        name: _drain(client, stream_key(dataset, kind), kind, log, end if kind is Event else "+")
        for name, kind in _STREAMS.items()
    }


def events_after(
    client: Any,
    dataset: str,
    read_log: Callable[[str], pl.DataFrame],
    position: str,
    from_log: bool,
) -> tuple[pl.DataFrame | None, str]:
    """The events in stream order, the drained ones from the log, and the position after them."""
    stream = stream_key(dataset, Event)
    drained, entries = (
        client.pipeline().get(f"{stream}:drained").xrange(stream, f"({position}").execute()
    )
    frames = [frame_of(Event, _rows(stream, Event, entries))] if entries else []
    if from_log or stream_number(drained) > stream_number(position):
        # A drain may have gone on since, so the log can have rows that the stream had too.
        frames.append(read_log(position))
        frames = [pl.concat(frames).unique("stream_id").sort(STREAM_NUMBER)]
    ends = [position, drained or position, *(frames[0]["stream_id"].tail(1) if frames else ())]
    return frames[0] if frames else None, max(ends, key=stream_number)


def logged_after(spec: ServerSpec, position: str) -> pl.DataFrame:
    since = stream_position(position)[0] - _CLOCK_SLACK_MS
    later = stream_number(position) < STREAM_NUMBER
    return TrafficLog(spec.workspace, spec.name).read(Event, later, since=since)


def _rows(
    stream: str, kind: type[Row], entries: Sequence[tuple[str, dict[str, str]]]
) -> list[tuple[str, Row]]:
    try:
        return [(place, kind.model_validate_json(fields["row"])) for place, fields in entries]
    except ValidationError as error:
        raise ArtifactError(
            f"The Redis stream {stream} has a row that this Lastword can't read "
            f"({describe_invalid(error)}). Upgrade Lastword, or XDEL that row."
        ) from error


def _drain(client: Any, stream: str, kind: type[LoggedRow], log: TrafficLog, end: str) -> int:
    moved = 0
    newest = client.xrevrange(stream, max=end, count=1)
    while newest and (entries := client.xrange(stream, max=newest[0][0], count=_CHUNK)):
        moved += log.append(kind, _rows(stream, kind, entries))
        milliseconds, sequence = stream_position(entries[-1][0])
        trim = client.pipeline().set(f"{stream}:drained", entries[-1][0])
        trim.xtrim(stream, minid=f"{milliseconds}-{sequence + 1}", approximate=False).execute()
    return moved
