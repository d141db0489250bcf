"""The controllers of SpotWorkloads and their pods."""
