"""How large an input may be. Each limit is set well above real use."""

from hsom_ros.common.errors import InputError

MIB = 2**20
LATEST = 2**62  # A time in ns, in the year 2116. Two such times still add up within 64 bits.
LARGEST = 1e30  # Values are held to this, so that their squares stay finite.

MOST_CHANNELS = 1024
MOST_REPEATS = 200  # Ticks for each sample of the fastest topic.
MOST_MISSING = 2**22  # Values in the ticks of one gap.

LONGEST_ARRAY = 512  # A longer one is bulk data, and is left out unless items of it are picked.
MOST_FIELDS = 8192  # That are looked at in one message.
MOST_FIELDS_EVER = 2**18  # Over all the sets of names and lengths that one topic has.
MOST_BEAMS = 2**20
MOST_PIXELS = 2**26  # Of a compressed picture.
DEEPEST = 32  # Messages within messages.

LARGEST_CHUNK = 256 * MIB  # Unpacked. No message is larger than its chunk.
LARGEST_DEFINITION = MIB
MOST_ITEMS = 200_000  # Inner messages, texts and lone numbers in one message of a bag.
LARGEST_OBJECT = 16 * MIB  # A message of JSON or protobuf.
MOST_LOG_TOPICS = 4096  # Formats and subscriptions of a ULog.
# A file may unpack to the larger of these two.
LEAST_UNPACKED, MOST_EXPANSION = 1024 * MIB, 1000

MOST_COLUMNS = 4096
LONGEST_LINE = 2**17  # Characters.


class TooLarge(InputError):
    """A message is past a limit. A recording is refused, and a live stream skips the message.

    It is worded as a clause, such as "a scan has ... beams, and the limit is ...".
    """
