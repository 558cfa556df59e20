"""The OpenAI-compatible server behind `vinostream serve`. Its public interface is HTTP, not Python."""
