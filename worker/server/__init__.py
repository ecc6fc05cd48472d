"""Taking jobs, over HTTP or from RunPod's queue."""
