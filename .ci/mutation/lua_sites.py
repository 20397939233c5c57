"""The sites in a Lua script. Ours have a statement a line, so no parser is needed."""
import re

from mutant import short

FLIPPED = {"==": "~=", "~=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
OPENS_OR_CLOSES = re.compile(r"(local|for|while|else|elseif|end|function|return)\b")


def operands(condition):
    """The spans that `and` and `or` join outside any parentheses, each with the value that makes it not count."""
    joints = [each for each in re.finditer(r" (and|or) ", condition)
              if condition.count("(", 0, each.start()) == condition.count(")", 0, each.start())]
    starts = [0] + [each.end() for each in joints]
    ends = [each.start() for each in joints] + [len(condition)]
    for index, span in enumerate(zip(starts, ends) if joints else []):
        beside = [each.group(1) for each in joints[max(index - 1, 0):index + 1]]
        yield *span, "true" if "and" in beside else "false"


def sites_in_line(line, continued):
    # Blanking the strings keeps every offset.
    code = re.sub(r"'[^']*'", lambda found: "'" + "_" * (len(found.group()) - 2) + "'", line)
    statement = code.strip()
    whole = statement.endswith(" end") if statement.startswith("if ") else not OPENS_OR_CLOSES.match(statement)
    if statement and whole and not continued:
        yield 0, len(line), "", f"drop the statement `{short(line)}`"
    if test := re.search(r"\b(?:else)?if (.*?) then\b", code):
        yield *test.span(1), "true", f"drop the condition `{short(line[slice(*test.span(1))])}`"
        for start, end, neutral in operands(test.group(1)):
            start, end = start + test.start(1), end + test.start(1)
            yield start, end, neutral, f"drop the operand `{short(line[start:end])}`"
    for found in re.finditer(r"(?<= )(==|~=|<=|>=|<|>)(?= )", code):
        yield *found.span(), FLIPPED[found.group()], f"flip `{found.group()}` to `{FLIPPED[found.group()]}`"
    for found in re.finditer(r"(?<=math\.)(min|max)", code):
        other = "max" if found.group() == "min" else "min"
        yield *found.span(), other, f"`{other}` for `{found.group()}`"
    for found in re.finditer(r"(?<![\w.])[1-9]\d*\b", code):
        yield *found.span(), found.group() + "0", f"ten times `{found.group()}`"


def sites_in(script):
    """Gives the offset, size and new text of each change, and its description."""
    offset, continued = 0, False
    for line in script.split("\n"):
        for start, end, text, change in sites_in_line(line, continued):
            yield offset + start, end - start, text, change
        offset += len(line) + 1
        continued = line.endswith("=")
