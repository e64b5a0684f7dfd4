"""Small chat templates that start and think as the families of open models do."""

_TURNS = "{% for m in messages %}[{{ m.role }}] {{ m.content }}\n{% endfor %}"
_IS_OFF = "enable_thinking is defined and not enable_thinking"
EMPTY_THOUGHT = "<think>\n\n</think>\n\n"
MARKS = ("<think>", "</think>")

PLAIN = _TURNS + "[assistant]:"
WITH_START = "{{ bos_token }}" + PLAIN
"""As Gemma 4's instruction models."""
SWITCHED = PLAIN + f"{{{{ {EMPTY_THOUGHT!r} if {_IS_OFF} else '' }}}}"
"""As Qwen 3: the model opens a thought itself, unless the template has written an empty one."""
SWITCHED_AND_OPEN = PLAIN + f"{{{{ {EMPTY_THOUGHT!r} if {_IS_OFF} else '<think>\\n' }}}}"
"""As Qwen 3.5."""
ALWAYS_OPEN = PLAIN + "{{ '<think>\\n' }}"
"""As DeepSeek R1."""
CHANNELS = "Reasoning: {{ reasoning_effort or 'medium' }}\n" + _TURNS + "<|start|>assistant"
"""As gpt-oss."""
