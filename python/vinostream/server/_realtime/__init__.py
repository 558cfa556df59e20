"""OpenAI's Realtime protocol, as a face of the conversation that `VoiceAgent` leads too."""
