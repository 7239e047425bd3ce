"""GraphML, as LightRAG, nano-graphrag and networkx write it."""

import re
import warnings
from collections.abc import Iterator, Sequence

import networkx as nx

from whichfacts.core.errors import InputError
from whichfacts.core.sources import Source
from whichfacts.data.graphs.edges import Edge, Findings, clean
from whichfacts.data.graphs.properties import Node, property_graph


def read(files: Sequence[Source], found: Findings) -> Iterator[Edge]:
    """The facts of GraphML files."""
    for file in files:
        if "<!ENTITY" in (text := file.text.lstrip()):
            raise InputError(f"{file.path} declares XML entities, which are not read. Remove them.")
        # Read as undirected, an edge would come back with its ends in either order.
        text = re.sub(r"""\s(?:edgedefault|directed)=(["'])\w+\1(?=[^<>]*>)""", "", text)
        text = re.sub(r"<graph(?=[\s>])", '<graph edgedefault="directed"', text)
        with file.parsed_as("valid GraphML"), warnings.catch_warnings(action="ignore"):
            graph = nx.parse_graphml(text, force_multigraph=True, edge_key_type=str)
        nodes = [Node(clean(id_), properties) for id_, properties in graph.nodes(data=True)]
        links = [(clean(start), clean(end), data) for start, end, data in graph.edges(data=True)]
        yield from property_graph(nodes, links, found, str(file.path))
