"""What runs in the guest. The checks change CPUs and lock the kernel down, so never run them on a host."""
