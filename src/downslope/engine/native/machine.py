"""The processor that kernels are compiled for."""

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

CPU = llvm.get_host_cpu_name()
FEATURES = llvm.get_host_cpu_features().flatten()
HAS_MASKS = "+avx512f" in FEATURES
REGISTER_BYTES = 64 if HAS_MASKS else 32 if "+avx" in FEATURES else 16
MANY_REGISTERS = HAS_MASKS or not llvm.get_process_triple().startswith("x86")  # 32, not 16


def target_machine() -> llvm.TargetMachine:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=CPU, features=FEATURES, opt=3, jit=True)
