#!/bin/bash
# one-node-slurm.sh FOLDER: runs a private Slurm until it is stopped. Start it as root under `unshare --net`, so
# that nothing else can reach daemons that ask for no authentication.
set -eu
folder=$1
node=$(hostname -s)
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # Slurm resolves names only where there is an address besides 127.0.0.1
mkdir -p "$folder"/{state,spool}
cat >"$folder/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=5
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
NodeName=$node NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000
PartitionName=batch Nodes=ALL Default=YES State=UP
CONF
export SLURM_CONF=$folder/slurm.conf
slurmctld -D &
controller=$!
slurmd -D &
worker=$!
trap 'scancel --partition=batch; kill $controller $worker' TERM
wait || wait
