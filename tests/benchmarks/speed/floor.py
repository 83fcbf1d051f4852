"""The least that any tool must do: read the file, find each model's errors, take one product.

It reads in batches of a given size, or, given 0, a row group on each core.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def decisions(column):
    if pa.types.is_primitive(column.type):
        return np.from_dlpack(column)
    return np.from_dlpack(column.flatten()).reshape(len(column), -1).argmax(axis=1)


def product(batch):
    labels, *models = map(decisions, batch.columns)
    if labels.dtype.kind == "f":
        errors = np.stack(models) - labels
    else:
        errors = (np.stack(models) == labels).astype(np.float32)
    return (errors @ errors.T).sum()


def main(path, batch_size):
    file = pq.ParquetFile(path, pre_buffer=False)
    if int(batch_size):
        return sum(map(product, file.iter_batches(int(batch_size))))

    def row_group(index):
        own = pq.ParquetFile(path, metadata=file.metadata, pre_buffer=False)
        return sum(map(product, own.read_row_group(index, use_threads=False).to_batches()))

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return sum(threads.map(row_group, range(file.num_row_groups)))


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
