"""Graphs in one small vocabulary of nodes, wires and regions, cut into pieces to lay out."""
