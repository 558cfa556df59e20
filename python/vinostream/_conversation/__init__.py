"""A spoken conversation: the core that `VoiceAgent` and the Realtime route share, and the agent itself."""
