"""GraphML, as LightRAG, nano-graphrag and networkx write it."""

import re
import warnings
from collections.abc import Iterator, Sequence

import networkx as nx

from whichfacts.core.errors import InputError
from whichfacts.core.files import Source
from whichfacts.data.graphs.edges import Edge, GraphNotes, Node, clean, property_graph

# Text from a PDF has them, and networkx writes them although XML forbids it.
_CONTROL = re.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|(?i:x0*(?:[0-8bcef]|1[0-9a-f])));"
)


def read(files: Sequence[Source], found: GraphNotes) -> Iterator[Edge]:
    """The facts of GraphML files."""
    for file in files:
        if "<!ENTITY" in file.text:
            raise InputError(f"{file.path} declares XML entities, which are not read. Remove them.")
        text, replaced = _CONTROL.subn(" ", file.text.lstrip())
        if replaced:
            found.notes.append(f"{file.path}: control characters read as spaces: {replaced:,}.")
        # Read as undirected, an edge would come back with its ends in either order.
        text = re.sub(r"""\s(?:edgedefault|directed)=(["'])\w+\1(?=[^<>]*>)""", "", text)
        text = re.sub(r"<graph(?=[\s>])", '<graph edgedefault="directed"', text)
        with file.parsed_as("valid GraphML"), warnings.catch_warnings(action="ignore"):
            graph = nx.parse_graphml(text, force_multigraph=True, edge_key_type=str)
        nodes = [Node(clean(id_), properties) for id_, properties in graph.nodes(data=True)]
        links = [(clean(start), clean(end), data) for start, end, data in graph.edges(data=True)]
        yield from property_graph(nodes, links, found, str(file.path))
