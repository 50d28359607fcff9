"""ROS 2 sqlite3 files."""

import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress

import numpy as np

from hsom_ros.streams.bags.records import NO_RECORDS, Records, joined
from hsom_ros.streams.bags.storage import Chunk, Connection, Storage
from hsom_ros.streams.bags.unpacking import too_large
from hsom_ros.streams.limits import LARGEST_CHUNK, LATEST

MAGIC = b"SQLite format 3\0"
TABLES = {"topics", "messages", "message_definitions"}
MOST_ROWS = 8192  # In a chunk.
MOST_BYTES = 8 * 2**20
# A page that was only partly written holds rows of anything.
SOUND = f"""
    typeof(id) = 'integer' AND typeof(topic_id) = 'integer' AND typeof(data) = 'blob'
    AND typeof(timestamp) = 'integer' AND +timestamp BETWEEN -{LATEST} AND {LATEST}
"""
NEXT_ROWS = f"""
    SELECT topic_id, count(*), min(timestamp), max(timestamp), max(id), total(size) FROM (
        SELECT id, topic_id, timestamp, length(data) AS size FROM messages
        WHERE id > ? AND id <= ? AND {SOUND} ORDER BY id LIMIT ?
    ) GROUP BY topic_id
"""
# One row for a whole chunk, since making Python objects takes longer than sqlite's own work.
ROWS = f"""
    SELECT group_concat(timestamp), group_concat(topic_id), group_concat(length(data)),
        CAST(group_concat(data, '') AS BLOB)
    FROM messages WHERE id > ? AND id <= ? AND {SOUND} AND topic_id IN ({{}})
"""
MOST_HALVINGS = 1000  # Of chunks that cannot be read whole, to save their sound rows.


class SqliteFile(Storage):
    format = "ROS 2 sqlite3"
    _halvings = 0

    def _connect(self) -> "closing[sqlite3.Connection]":
        # Immutable, so that not even a lock file appears beside the input.
        database = sqlite3.connect(f"{self.path.resolve().as_uri()}?immutable=1", uri=True)
        database.text_factory = lambda text: text.decode(errors="replace")
        database.execute("PRAGMA writable_schema = ON")  # Lets a file that was cut short open.
        return closing(database)

    def _index(self) -> None:
        try:
            with self._connect() as database:
                # A view is a query of the file's own making, and need never end.
                views = "SELECT lower(name) FROM sqlite_master WHERE lower(type) = 'view'"
                if {name for (name,) in database.execute(views)} & TABLES:
                    raise sqlite3.DatabaseError("it has a view in place of a table")
                self._read_topics(database)
                whole = self._list_chunks(database, 2**62)
                if not whole and self.chunks:
                    self._leave_last_page(database)
        except (sqlite3.Error, UnicodeError) as error:
            self._report(f"cannot be read as a bag: {error}.")
            return
        if not whole:
            self._report_cut()

    def _read_topics(self, database: sqlite3.Connection) -> None:
        definitions = {}
        with suppress(sqlite3.Error):  # Bags have held definitions only since Iron.
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(query))
        query = """
            SELECT id, name, type, serialization_format FROM topics
            WHERE typeof(id) = 'integer' AND typeof(name) = 'text' AND typeof(type) = 'text'
        """
        for number, topic, kind, encoding in database.execute(query):
            definition = str(definitions.get(kind) or "")
            self.connections[number] = Connection(topic, kind, str(encoding or "cdr"), definition)

    def _leave_last_page(self, database: sqlite3.Connection) -> None:
        """List the chunks again without the last page's rows, whose lost bytes read as zeros."""
        last = self.chunks[-1].place[1]
        room = database.execute("PRAGMA page_size").fetchone()[0]
        with suppress(sqlite3.DatabaseError):
            while room > 0:
                query = "SELECT length(data) FROM messages WHERE id = ?"
                room -= 16 + ((database.execute(query, (last,)).fetchone() or [0])[0] or 0)
                last -= 1
        self.chunks.clear()
        self._counts.clear()
        self._list_chunks(database, last)

    def _list_chunks(self, database: sqlite3.Connection, last: int) -> bool:
        """Divide the rows up to `last` into chunks, and say whether all could be reached."""
        after, limit, whole = -1, MOST_ROWS, True
        while limit:
            try:
                groups = database.execute(NEXT_ROWS, (after, last, limit)).fetchall()
            except sqlite3.DatabaseError:
                limit, whole = limit // 2, False
                continue
            if not groups:
                break
            topics, counts, starts, ends, lasts, sizes = zip(*groups, strict=True)
            if max(lasts) <= after:
                return False
            if sum(sizes) > MOST_BYTES and limit > 1:
                limit //= 2
                continue
            if sum(sizes) > LARGEST_CHUNK:
                raise too_large(self.name)
            place = (after, max(lasts))
            self._add_chunk(min(starts), max(ends), dict(zip(topics, counts, strict=True)), place)
            after = max(lasts)
            if whole and sum(sizes) < MOST_BYTES / 2:
                limit = min(2 * limit, MOST_ROWS)
        return whole

    def read(self, chunk: Chunk, wanted: Collection[int]) -> Records:
        with self._connect() as database:
            after, last = chunk.place
            return self._rows(database, after, last, ",".join(map(str, wanted)))

    def _rows(self, database: sqlite3.Connection, after: int, last: int, topics: str) -> Records:
        try:
            *texts, content = database.execute(ROWS.format(topics), (after, last)).fetchone()
            times, ids, lengths = (np.fromstring(text or "", np.int64, sep=",") for text in texts)
            if lengths.sum() == len(content or b""):
                return Records.of(content or b"", times, ids, lengths)
        except (sqlite3.DatabaseError, UnicodeError):
            pass
        if last - after > 1 and self._halvings < MOST_HALVINGS:
            self._halvings += 1
            middle = (after + last) // 2
            halves = (after, middle), (middle, last)
            return joined([self._rows(database, *half, topics) for half in halves])
        self._report("is damaged, and some of its messages are lost.")
        return NO_RECORDS
