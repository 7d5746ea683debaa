"""A version's model card, in Markdown, for readers who know nothing of this project."""

import re
from collections.abc import Sequence

from gcn.serving import Folder, model
from gcn.serving.requests import sent_as

from ..promotion import Decision
from ..results import Result

_MOST_LISTED = 20


def card(name: str, folder: Folder, result: Result, decision: Decision) -> str:
    facts = folder.facts
    reach = "It is tied to its graph" if folder.hops is None else f"It reads {folder.hops} hops around a node"
    origin = f", trained for version {decision.champion} or earlier" if decision.carried else ""
    scores = [
        f"| {part} | {metric} | {value:.4f} |"
        for part, scores in (("validation", result.validation), ("test", result.test))
        if scores
        for metric, value in scores.ensemble.items()
    ]
    lines = [
        f"# {_code(name)}",
        "",
        f"Labels the nodes of a graph with one of {len(folder.classes)} classes: {_listed(folder.classes)}.",
        "",
        f"- Data: {_code(facts['graph'])}, digest `{facts['graph_digest']}`, {folder.num_nodes:,} nodes, "
        + ("directed" if folder.directed else "undirected")
        + (f", label column {_code(facts['label'])}." if facts["label"] else "."),
        f"- Recipe: `{result.recipe}`, {result.seeds} seeds averaged{origin}. {reach}.",
        f"- {'Promoted' if decision.promoted else 'Not promoted'} when registered: {_code(decision.reason)}",
        "",
        "## Input",
        "",
        "A table with the column `id`, as text. A node of the graph gets its stored answer.",
        _new_nodes(folder),
        "",
        "The answer has `id`, `label`, `confidence` and `p_<class>`. The parameter `top_k` gives the next "
        "best classes instead of `p_<class>`, and `embedding` adds the node's embedding. "
        f"A request holds up to {model.most_rows(folder):,} ids, and {model.MAX_COMPUTED_ROWS:,} new nodes.",
        "",
        "## Scores",
        "",
        *(
            ["| Nodes | Metric | Score |", "|---|---|---|", *scores]
            if scores
            else ["No nodes were held out."]
        ),
    ]
    return "\n".join(lines) + "\n"


def _new_nodes(folder: Folder) -> str:
    if folder.hops is None:
        return "This model cannot score new nodes."
    names, kinds = sent_as(folder.encoders), folder.encoders.encoders
    columns = [
        f"{_code(names[each.column])} ({each.kind}{f' of {each.width}' if each.kind == 'vector' else ''})"
        for each in kinds[:_MOST_LISTED]
    ]
    more = f" and {len(kinds) - _MOST_LISTED:,} more, which artifacts/model/encoders.json lists"
    features = (
        " It needs all the feature columns, whose cells may be empty: "
        f"{', '.join(columns)}{more * (len(kinds) > _MOST_LISTED)}."
        if kinds
        else ""
    )
    directions = " and `directions` (`in`, `out` or `both`)" if folder.directed else ""
    lists = f"a list of ids `neighbors`, with optional `weights`{directions}"
    return f"A new node has an unknown `id` and {lists}.{features}"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(_code, names[:_MOST_LISTED])) + (", …" if len(names) > _MOST_LISTED else "")


def _code(text: str) -> str:
    """Users' text in a code span, where Markdown and HTML mean nothing."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{text}{fence}" if fence == "`" else f"{fence} {text} {fence}"
