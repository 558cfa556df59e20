"""Text generation: tokenizers, prompts, chats and pictures."""
