"""Collects binaries, and gives their PTX to the real ptxas in batches."""

import hashlib
import itertools
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import wave_gpu as wg

BATCH = 64
# These tests make tiles that are too large on purpose.
MAKE_VAST_TILES = ["test_vast_tiles_are_refused", "test_random_assembly"]
# These kernels are sized for the device that ran them, and a translation for no launch assumes 32 KiB of shared memory.
SIZED_FOR_THE_DEVICE = 'kernel "attention_cut'


def find_ptxas():
    return shutil.which(os.environ.get("WAVE_PTXAS") or "ptxas")


class PtxasCheck:
    """Several processes may share a folder, and then each text is assembled by only one of them."""

    def __init__(self, program, folder):
        folder.mkdir(exist_ok=True)
        self.program, self.folder, self.binaries = program, folder, {}

    def note(self, module, origin):
        self.binaries.setdefault(module.to_bytes(), origin)

    def run(self):
        """A description of each failure."""
        failures, files = [], {}
        for binary, origin in self.binaries.items():
            try:
                if path := self.claim(wg.load(binary).translate("ptx", "sm_90")):
                    files[path] = origin
            except (wg.WaveError, ValueError) as error:
                may_be_vast = SIZED_FOR_THE_DEVICE in str(error) or any(name in origin for name in MAKE_VAST_TILES)
                is_vast = may_be_vast and "at their smallest" in str(error)
                # A tile kernel that holds a whole dimension has no code until a launch gives its length.
                if not is_vast and "whose length only a launch knows" not in str(error):
                    failures.append(f"{origin}: {error}")
        paths = sorted(files, key=os.path.getsize, reverse=True)
        batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
        with ThreadPoolExecutor(2) as pool:
            for batch in itertools.compress(batches, pool.map(self.complaint, batches)):
                failures += [f"{files[path]}: {text}" for path in batch if (text := self.complaint([path]))]
        return failures

    def claim(self, text):
        """Writes a file unless it exists. ptxas joins a batch into one program, so entries get unique names."""
        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        for entry in set(re.findall(r"\.entry (\w+)", text)):
            text = re.sub(rf"(?<=\.entry ){entry}\b|(?<![\w$]){entry}(?=\$)", f"{entry}_{digest}", text)
        try:
            with open(self.folder / f"{digest}.ptx", "x") as file:
                file.write(text)
        except FileExistsError:
            return None
        return file.name

    def complaint(self, paths):
        command = [self.program, "-arch=sm_90", "-O1", "-o", f"{paths[0]}.cubin", *paths]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode and f"ptxas exited with {done.returncode}\n{done.stdout}{done.stderr}"
