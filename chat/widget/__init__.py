"""The server's side of the widget: see docs/widget-protocol.md."""
