"""ROS 2 sqlite3 files."""

import mmap
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from itertools import pairwise

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.streams.bags.records import CONNECTION, TIME, Records
from hsom_ros.streams.bags.sqlite_pages import SIZE, Pages, copy_messages, find_leaves, list_rows
from hsom_ros.streams.bags.storage import Chunk, Connection, Storage
from hsom_ros.streams.bags.unpacking import too_large
from hsom_ros.streams.limits import LARGEST_CHUNK, MIB

MAGIC = b"SQLite format 3\0"
TABLES = {"topics", "messages", "message_definitions"}
COLUMNS = ["id", "topic_id", "timestamp", "data"]
CHUNK_BYTES = 4 * MIB
DAMAGED = "is damaged, and some of its messages are lost."


class SqliteFile(Storage):
    format = "ROS 2 sqlite3"

    def read(self, chunk: Chunk, wanted: Collection[int]) -> Records:
        pages, (leaves, share) = self._pages(), chunk.place
        rows = list_rows(pages, leaves)[0][share]
        if not all(number in wanted for number in chunk.ids):
            rows = rows[np.isin(rows[:, CONNECTION], list(wanted))]
        messages = copy_messages(pages, rows)
        if len(messages.table) < len(rows):
            self._report(DAMAGED)
        return messages

    def _pages(self) -> Pages:
        """Map the file anew, so that the pages that have been read do not stay in memory."""
        with self.path.open("rb") as file:
            content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        whole = len(content) - len(content) % self._page_size
        return Pages(content[:whole], self._page_size, self._page_size - int(content[20]))

    def _index(self) -> None:
        try:
            root = self._read_schema()
        except (sqlite3.Error, UnicodeError) as error:
            self._report(f"cannot be read as a bag: {error}.")
            return
        leaves = find_leaves(self._pages(), root)
        sound, room = np.zeros(len(leaves), bool), self.path.stat().st_size
        for first in range(0, len(leaves), step := CHUNK_BYTES // self._page_size):
            rows, found = list_rows(self._pages(), run := leaves[first : first + step])
            if rows[:, SIZE].sum() <= room:  # Only rows that share their pages can claim more.
                room -= rows[:, SIZE].sum()
                sound[first : first + step] = found
                self._add_chunks(run, rows)
        if not sound[-1]:
            self._report_cut()
        elif not sound.all():
            self._report(DAMAGED)

    def _add_chunks(self, leaves: Array, rows: Array) -> None:
        if rows[:, SIZE].max(initial=0) > LARGEST_CHUNK:
            raise too_large(self.name)
        starts = np.flatnonzero(np.diff(rows[:, SIZE].cumsum() // CHUNK_BYTES, prepend=-1))
        for start, end in pairwise([*starts, len(rows)]):
            times, topics = rows[start:end, TIME], rows[start:end, CONNECTION]
            counts = dict(np.transpose(np.unique(topics, return_counts=True)).tolist())
            self._add_chunk(int(times.min()), int(times.max()), counts, (leaves, slice(start, end)))

    def _read_schema(self) -> int:
        """Read the topics, and return the root page of the messages."""
        # Immutable, so that not even a lock file appears beside the input.
        address = f"{self.path.resolve().as_uri()}?immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            database.execute("PRAGMA writable_schema = ON")  # Lets a file that was cut short open.
            # A view is a query of the file's own making, and need never end.
            views = "SELECT lower(name) FROM sqlite_master WHERE lower(type) = 'view'"
            if {name for (name,) in database.execute(views)} & TABLES:
                raise sqlite3.DatabaseError("it has a view in place of a table")
            self._read_topics(database)
            self._page_size: int = database.execute("PRAGMA page_size").fetchone()[0]
            columns = [column[1] for column in database.execute("PRAGMA table_info(messages)")]
            query = "SELECT CAST(rootpage AS INTEGER) FROM sqlite_master WHERE name = 'messages'"
            (root,) = database.execute(query).fetchone() or [0]
            if not root or columns[:4] != COLUMNS:
                raise sqlite3.DatabaseError(
                    f"it has no table of messages with {', '.join(COLUMNS)}"
                )
            return int(root)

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
