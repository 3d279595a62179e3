"""Where packages come from. Each source sits behind the protocol in protocol.py."""
