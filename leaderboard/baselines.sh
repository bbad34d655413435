#!/usr/bin/env bash
# Train, evaluate, submit and rerun every baseline on each track that it suits.
#
#   leaderboard/baselines.sh [TRACK|all] [BASELINE|all]
#
# STEPS     some of "train evaluate submit reproduce" (all four by default)
# WORK      where weights and results go (results/leaderboard)
# DEVICE    for training and scoring (cpu); give a GPU only to the baselines that use torch
# HARDWARE  what the entries say that they were timed on (this machine's processor)
set -euo pipefail

board=$(dirname "$0")
only_track=${1:-all} only_baseline=${2:-all} found=
steps=${STEPS:-train evaluate submit reproduce}
work=${WORK:-results/leaderboard}
device=${DEVICE:-cpu}
if [[ -z ${HARDWARE:-} && $device == cuda* ]]; then
  HARDWARE=$(nvidia-smi --query-gpu=name --format=csv,noheader --id=0)
elif [[ -z ${HARDWARE:-} && -r /proc/cpuinfo ]]; then
  HARDWARE=$(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo)
fi

step() { [[ " $steps " == *" $1 "* ]]; }

# entry TRACK BASELINE TRAINING_DATA [WEIGHTS TRAIN_ARGUMENT...]
entry() {
  local track=$1 baseline=$2 training_data=$3 model=$2 result=$work/results/$1/$2
  [[ $only_track == @(all|"$track") && $only_baseline == @(all|"$baseline") ]] || return 0
  found=yes
  echo "== $baseline on $track" >&2
  if [[ ${4:-} == thesis ]]; then # the fifth argument names one of its networks
    model=$work/trained/thesis/networks/$5
    if step train; then
      sslbench reproduce thesis --budget long --experiment 1 --device "$device" \
        -o "$work/trained/thesis" >/dev/null
    fi
  elif (($# > 3)); then
    model=$work/trained/$4/$baseline
    if step train; then sslbench train "$baseline" "${@:5}" --device "$device" -o "$model"; fi
  fi
  if step evaluate; then
    sslbench evaluate "$model" --data "$track" --device "$device" -o "$result" >/dev/null
  fi
  if step submit; then
    sslbench submit "$result" --to "$board" --replace --name "$baseline" \
      --authors "The sslbench maintainers" --training-data "$training_data" \
      --hardware "${HARDWARE:-}"
  fi
  if step reproduce; then
    sslbench leaderboard reproduce "$board/entries/$baseline/$track" "$model" --device "$device"
  fi
}

for track in front10 rooms360 measured circle tracking; do
  for baseline in chance xcorr-peak gcc-phat srp-phat; do
    entry $track $baseline "None"
  done
done
entry circle music "None" # MUSIC needs open microphones

for baseline in itd-mlp iad-mlp itd-iad-mlp atr-device; do
  entry front10 $baseline "The training split of front10 (the shipped weights)"
  # The shipped weights know only front10's ten positions.
  entry measured $baseline "The training split of front10, with any azimuth from -90° to 90°" \
    front --data front10 --set 'source.azimuth_deg={min=-90,max=90}'
done

for baseline in itd-mlp iad-mlp itd-iad-mlp; do
  entry rooms360 $baseline "The training split of rooms360" rooms360 --data rooms360
  entry tracking $baseline "The training split of rooms360" rooms360 --data rooms360
  entry circle $baseline "The training split of circle" circle --data circle
done

# These take about two hours on two cores without bfloat16.
for track in front10 rooms360; do
  for baseline in cnn cnn-angle dense; do
    entry $track $baseline "32,000 fresh clips from the training split of $track" $track --data $track
  done
done
for pair in cnn:coordinates cnn-angle:angle dense:dense; do
  entry circle "${pair%:*}" "20,000 fresh clips from the training split of circle" thesis "${pair#*:}"
done

for track in front10 rooms360 measured tracking; do
  entry $track binaural-net "Simulated rooms and synthetic sounds (the shipped weights)"
done

if [[ -z $found ]]; then
  echo "No baseline '$only_baseline' suits the track '$only_track'." >&2
  exit 1
fi
