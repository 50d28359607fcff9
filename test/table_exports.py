"""Messages as the usual tools export them to tables. Events are (topic, message, receive time)."""

import csv

import numpy as np

from hsom_ros.streams.fields import members


def leaves(value, path=()):
    """Yield each path, as a tuple of steps, with its value. An empty array is one None."""
    if names := members(value):
        for name in names:
            yield from leaves(getattr(value, name), (*path, name))
    elif isinstance(value, (list, np.ndarray)):
        for index, item in enumerate(np.asarray(value).tolist()):
            yield from leaves(item, (*path, index))
        if not len(value):
            yield path, None
    else:
        yield path, value


def spelt(path, separator, index):
    steps = (index.format(step) if isinstance(step, int) else separator + step for step in path)
    return "".join(steps).removeprefix(separator)


def written(path, rows, header=True):
    names = list(dict.fromkeys(name for row in rows for name in row))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, names, lineterminator="\n")
        if header:
            writer.writeheader()
        writer.writerows(rows)
    return path


def stamp_of(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def rostopic(path, events):
    def row(message, received):
        cells = {"%time": received, "field.header.stamp": stamp_of(message)}
        for steps, value in leaves(message):
            if value is not None and steps[:2] != ("header", "stamp"):
                cells[f"field.{spelt(steps, '.', '{}')}"] = value
        return cells

    return written(path, [row(*event[1:]) for event in events])


def ros2_echo(path, events):
    rows = [{p: v for p, v in leaves(m) if p != ("header", "seq")} for _, m, _ in events]
    return written(path, rows, header=False)


def bagpy(path, events):
    def row(message, received):
        cells = {"Time": received / 1e9}
        for steps, value in leaves(message):
            name = spelt(steps, ".", "_{}").replace(".sec", ".secs").replace(".nanosec", ".nsecs")
            if steps[0] == "name":  # A list stays in its cell, and only a tuple is spread.
                cells["name"] = str(message.name)
            elif value is not None:
                cells[name] = value
        return cells

    return written(path, [row(*event[1:]) for event in events])


def arrays_in_cells(path, events):
    def row(message, received):
        cells = {"time": received / 1e9}
        for steps, value in leaves(message):
            if isinstance(steps[-1], int):
                cells.setdefault(f".{spelt(steps[:-1], '.', '')}", []).append(value)
            else:
                cells[f".{spelt(steps, '.', '')}"] = [] if value is None else value
        return cells

    return written(path, [row(*event[1:]) for event in events])


def plotjuggler(path, events):
    def row(topic, message, received):
        cells = {f"{topic}/header/stamp": f"{stamp_of(message) / 1e9:.6f}"}
        for steps, value in leaves(message):
            if value is None or isinstance(value, str) or steps[0] == "header":
                continue
            if hasattr(message, "name"):
                steps = message.name[steps[1]], steps[0]
            elif "covariance" in str(steps[-2:-1]):
                steps = *steps[:-1], f"[{steps[-1] // 6};{steps[-1] % 6}]"
            elif steps[-1] == "w":
                cells[f"{topic}/{spelt(steps[:-1], '/', '')}/yaw"] = value
            cells[f"{topic}/{spelt(steps, '/', '[{}]')}"] = value
        return {"__time": f"{received / 1e9:.6f}", **dict(sorted(cells.items()))}

    return written(path, [row(*event) for event in events])


def parquet(path, events):
    import pyarrow as pa
    from pyarrow.parquet import write_table

    def nested(value):
        if names := members(value):
            return {name: nested(getattr(value, name)) for name in names}
        return value.tolist() if isinstance(value, np.ndarray) else value

    table = pa.Table.from_pylist([nested(message) for _, message, _ in events])
    times = pa.array([received for *_, received in events], pa.timestamp("ns"))
    write_table(table.add_column(0, "time", times), path)
    return path
