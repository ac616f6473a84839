# shellcheck shell=sh
# A job that says where it is, waits for an order, and carries it out. See hold and order in steps.sh.
exec 3<>"/run/test/$1.order"
echo $$ >"/run/test/$1.pid"
read -r order <&3
eval "$order"
