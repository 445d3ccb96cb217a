"""Writers and observers at work while clients die, servers crash, replies vanish and disks fill."""
