"""TASK_EXTRACTOR: the tasks in a text, with their owners and due dates."""
