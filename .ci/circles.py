"""Fails if more than two files import each other in a circle. Late and typing-only imports count."""

import sys

import grimp


def long_circles(package):
    graph, found = grimp.build_graph(package, cache_dir=None), {}
    for first in sorted(graph.modules):
        for second in sorted(graph.find_modules_directly_imported_by(first)):
            mutual = graph.direct_import_exists(importer=second, imported=first)
            graph.remove_import(importer=second, imported=first)
            if way_back := graph.find_shortest_chain(second, first):
                found[frozenset(way_back)] = " -> ".join([first, *way_back])
            if mutual:
                graph.add_import(importer=second, imported=first)
    return [*found.values()]


sys.path.insert(0, ".")
sys.exit("\n".join(f"Circle of imports: {each}" for name in sys.argv[1:] for each in long_circles(name)) or None)
