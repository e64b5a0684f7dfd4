"""What other packages need to add a backend or a task. docs/architecture.md shows how."""

from promptbench_sg.backends.base import Backend, Fault
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.core.task import Example, Split, Task

__all__ = ["Backend", "Example", "Fault", "Request", "Response", "Split", "Task"]
