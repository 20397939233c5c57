"""One mechanical mistake, and the text that compiles it in beside the real code."""
import collections
import dataclasses
import hashlib

REACH_SIZE = 1 << 20


@dataclasses.dataclass
class Mutant:
    file: str
    line: int
    change: str
    source: str  # The whole line, which names the site even after lines above it have moved.
    start: int
    end: int
    before: str = ""  # Goes in at `start`, with ID standing for the mutant's id.
    after: str = ""  # Goes in at `end`.
    cut: int = 0  # Bytes at `start` that `before` replaces.
    lua: tuple = ()  # Offset, size and new text, within the string literal from `start` to `end`.
    name: str = ""

    @property
    def id(self):
        return int(hashlib.sha256(self.name.encode()).hexdigest()[:7], 16) + 1

    @property
    def folder(self):
        return "include" if "/include/" in self.file else self.file.split("/")[-2]


def short(text):
    text = " ".join(text.split())
    return text if len(text) <= 70 else text[:67] + "..."


def name_all(mutants):
    """A name holds no line number and only the last folder, so a seed draws the same mutants after most changes."""
    seen = collections.Counter()
    for each in mutants:
        name = "\t".join(["/".join(each.file.split("/")[-2:]), each.source, each.change])
        seen[name] += 1
        each.name = f"{name}\t{seen[name]}"
    assert len({each.id for each in mutants}) == len(mutants), "two mutants have one id"


def sample(mutants, count, seed):
    drawn = sorted(mutants, key=lambda each: hashlib.sha256(f"{seed} {each.name}".encode()).digest())[:count]
    return sorted(drawn, key=lambda each: (each.file, each.start))
