"""Adds up a number from each member of a gang. Berth sets the variables that torch.distributed reads."""

import os
import sys
from datetime import timedelta

import torch
import torch.distributed as dist


def main() -> None:
    dist.init_process_group("gloo", timeout=timedelta(minutes=5))
    rank, size = dist.get_rank(), dist.get_world_size()
    total = torch.tensor([rank + 1])
    dist.all_reduce(total)
    dist.destroy_process_group()

    master = f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
    print(f"rank {rank} of {size} on {os.environ['BERTH_NODE']}, through {master}: the sum is {total.item()}")
    if total.item() != size * (size + 1) // 2:
        sys.exit("the sum is wrong")


if __name__ == "__main__":
    main()
