"""What the pod webhook adds to a pod, or why it refuses it."""
