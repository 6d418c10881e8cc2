"""What an event rests on, and what rests on it.

Start with ``graph.py``; ``views.py`` shows a graph as text, JSON or Mermaid.
"""
