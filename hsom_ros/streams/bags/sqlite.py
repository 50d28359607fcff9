"""ROS 2 sqlite3 files."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress

from hsom_ros.streams.bags.storage import Chunk, Connection, Record, Storage

MAGIC = b"SQLite format 3\0"
MOST_ROWS = 8192  # In a chunk.
MOST_BYTES = 8 * 2**20
NEXT_ROWS = """
    SELECT topic_id, count(*), min(timestamp), max(timestamp), max(id), total(size) FROM (
        SELECT id, topic_id, timestamp, length(data) AS size FROM messages
        WHERE id > ? ORDER BY id LIMIT ?
    ) GROUP BY topic_id
"""


class SqliteFile(Storage):
    format = "ROS 2 sqlite3"

    def _connect(self) -> "closing[sqlite3.Connection]":
        # Immutable, so that not even a lock file appears beside the input.
        database = sqlite3.connect(f"{self.path.resolve().as_uri()}?immutable=1", uri=True)
        database.text_factory = lambda text: text.decode(errors="replace")
        database.execute("PRAGMA writable_schema = ON")  # Lets a file that was cut short open.
        return closing(database)

    def _index(self) -> None:
        try:
            with self._connect() as database:
                self._read_topics(database)
                whole = self._list_chunks(database)
        except sqlite3.Error as error:
            self._report(f"cannot be read as a bag: {error}.")
            return
        if not whole:
            self._report_cut()

    def _read_topics(self, database: sqlite3.Connection) -> None:
        definitions = {}
        with suppress(sqlite3.Error):  # Bags have held definitions only since Iron.
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(query))
        query = "SELECT id, name, type, serialization_format FROM topics"
        for number, topic, kind, encoding in database.execute(query):
            name = kind if kind.count("/") != 1 else kind.replace("/", "/msg/")
            definition = definitions.get(kind, "")
            self.connections[number] = Connection(topic, name, encoding or "cdr", definition)

    def _list_chunks(self, database: sqlite3.Connection) -> bool:
        """Divide the rows into chunks, and say whether all of them could be reached."""
        after, limit, whole = -1, MOST_ROWS, True
        while limit:
            try:
                groups = database.execute(NEXT_ROWS, (after, limit)).fetchall()
            except sqlite3.DatabaseError:
                limit, whole = limit // 2, False
                continue
            if not groups:
                break
            topics, counts, starts, ends, lasts, sizes = zip(*groups, strict=True)
            if sum(sizes) > MOST_BYTES and limit > 1:
                limit //= 2
                continue
            place = (after, max(lasts))
            self._add_chunk(min(starts), max(ends), dict(zip(topics, counts, strict=True)), place)
            after = max(lasts)
            if whole and sum(sizes) < MOST_BYTES / 2:
                limit = min(2 * limit, MOST_ROWS)
        return whole

    def read(self, chunk: Chunk, wanted: Mapping[int, Connection]) -> list[Record]:
        query = f"""
            SELECT timestamp, topic_id, data FROM messages
            WHERE id > ? AND id <= ? AND topic_id IN ({",".join(map(str, wanted))}) ORDER BY id
        """
        records: list[Record] = []
        try:
            with self._connect() as database:
                rows = database.execute(query, chunk.place)
                records.extend((time, wanted[topic], data) for time, topic, data in rows)
        except sqlite3.DatabaseError:
            self._report("is damaged, and some of its messages are lost.")
        return records
