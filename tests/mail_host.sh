#!/bin/sh
# Makes a throwaway copy of this machine, and keeps it until stdin closes. Run it in new namespaces.
# Usage: mail_host.sh EMPTY_FOLDER FOLDER_TO_SHARE...
set -eu
mount -t tmpfs tmpfs "$1"
cd "$1"
shift
mkdir upper work root
mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
mount --rbind /dev root/dev
mount -t proc proc root/proc

# Nobody's files or mail come along, and a Python under /root becomes one that any user can run.
for folder in home opt root run tmp var/mail; do
    mount -t tmpfs -o mode=755 tmpfs "root/$folder"
done
chmod 1777 root/tmp
for folder; do
    mkdir -p "root$folder"
    [ -n "$(ls -A "root$folder")" ] || mount --bind -o ro "$folder" "root$folder"
done

ip link set lo up
hostname home.example
printf '127.0.0.1 home.example localhost\n127.0.0.2 outside.example\n' >root/etc/hosts
sed -i 's/^hosts:.*/hosts: files/' root/etc/nsswitch.conf
rm -f root/etc/resolv.conf

# When this shell exits, the kernel ends every process of its namespace.
exec chroot root sh -c 'echo ready; read -r _'
