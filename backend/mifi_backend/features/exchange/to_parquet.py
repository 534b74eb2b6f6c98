"""A sheet as Parquet, a row group at a time."""

from collections.abc import Iterator

from mifi_backend.features.exchange.sheets import Sheet
from mifi_backend.features.exchange.streams import Sink

GROUP_ROWS = 100_000


def as_parquet(sheet: Sheet) -> Iterator[bytes]:
    import pyarrow as pa  # slow to import
    import pyarrow.parquet as pq

    types = {int: pa.int64(), float: pa.float64(), str: pa.string()}
    schema = pa.schema({name: types[kind] for name, kind in (sheet.labels | sheet.values).items()})
    sink, group = Sink(), []
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for labels, block in sheet.pages:
            shared = (pa.scalar(*pair) for pair in zip(labels, schema.types, strict=False))
            columns = [*(pa.repeat(label, len(block[0])) for label in shared), *block]
            group.append(pa.record_batch(columns, schema=schema))
            if sum(map(len, group)) >= GROUP_ROWS:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
                yield sink.drain()
        if group:
            writer.write_table(pa.Table.from_batches(group))
    yield sink.drain()
