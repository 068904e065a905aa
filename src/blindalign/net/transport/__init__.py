"""The connection under a Channel: TLS, WebSocket frames, flow control and heartbeats."""
