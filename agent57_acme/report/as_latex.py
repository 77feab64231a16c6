"""The tables as LaTeX floats, to `\\input` into a paper."""

from collections.abc import Iterable, Sequence

from agent57_acme.report.document import Document, Table, printable

_PREAMBLE = r"% From `agent57 report`. Needs \usepackage{booktabs,graphicx}."
_ROWS_ON_A_PAGE = 57
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # `\\` would take them as options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "±": r"$\pm$",
        "α": r"$\alpha$",
        "β": r"$\beta$",
        "γ": r"$\gamma$",
        "ε": r"$\epsilon$",
        "λ": r"$\lambda$",
    }
)


def to_latex(document: Document) -> bytes:
    floats = [
        _float(table, start)
        for section in document.sections
        for table in section.tables
        for start in range(0, len(table.rows), _ROWS_ON_A_PAGE)
    ]
    return "\n\n".join([_PREAMBLE, *floats]).encode() + b"\n"


def _float(table: Table, start: int) -> str:
    """Returns a page of the table, shrunk if it is wider than the text."""
    alignment = "".join("r" if i in table.numeric else "l" for i in range(len(table.header)))
    caption = f"{table.title}, continued." if start else " ".join([f"{table.title}.", *table.notes])
    lines = [
        r"\begin{table*}",
        r"\centering\scriptsize",
        rf"\caption{{{_escape(caption)}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _line(map(_stacked, table.header_lines, alignment)),
        r"\midrule",
        *(_line(map(_escape, row)) for row in table.rows[start : start + _ROWS_ON_A_PAGE]),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _stacked(lines: Sequence[str], side: str) -> str:
    text = r"\\".join(map(_escape, lines))
    return rf"\shortstack[{side}]{{{text}}}" if len(lines) > 1 else text


def _escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)
