"""`moorage serve` as a process, on one control plane that these modules share."""
