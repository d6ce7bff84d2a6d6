// Prints, as JSON, what a build of LLVM knows about one target. derive_mir_tables.py compiles and runs it.
//
//     mir_facts all|conventions TRIPLE CPU FEATURES ABI
//
// "conventions" prints only what depends on the subtarget: the reserved and the callee-saved registers.

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using json::Array;
using json::Object;

static const std::pair<const char *, MCID::Flag> Flags[] = {
    {"variadic", MCID::Variadic},       {"pseudo", MCID::Pseudo},
    {"meta", MCID::Meta},               {"return", MCID::Return},
    {"call", MCID::Call},               {"barrier", MCID::Barrier},
    {"terminator", MCID::Terminator},   {"branch", MCID::Branch},
    {"indirect_branch", MCID::IndirectBranch}, {"compare", MCID::Compare},
    {"move_immediate", MCID::MoveImm},  {"move_register", MCID::MoveReg},
    {"delay_slot", MCID::DelaySlot},    {"may_load", MCID::MayLoad},
    {"may_store", MCID::MayStore},      {"may_raise", MCID::MayRaiseFPException},
    {"predicable", MCID::Predicable},   {"not_duplicable", MCID::NotDuplicable},
    {"side_effects", MCID::UnmodeledSideEffects}, {"commutable", MCID::Commutable},
    {"rematerializable", MCID::Rematerializable}, {"constrained_uses", MCID::ExtraSrcRegAllocReq},
    {"constrained_defs", MCID::ExtraDefRegAllocReq}, {"convergent", MCID::Convergent},
    {"trap", MCID::Trap},               {"generic", MCID::PreISelOpcode}};

static std::string lower(StringRef Name) { return Name.lower(); }

template <class Range> static Array listed(Range &&Items) {
  Array Result;
  for (auto Item : Items)
    Result.push_back(unsigned(Item));
  return Result;
}

static Array opcodes(MachineFunction &MF) {
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  Array Result;
  for (unsigned Opcode = 0; Opcode < TII.getNumOpcodes(); ++Opcode) {
    const MCInstrDesc &Desc = TII.get(Opcode);
    Array Set, Operands;
    for (auto [Name, Flag] : Flags)
      if (Desc.getFlags() >> Flag & 1)
        Set.push_back(Name);
    for (unsigned I = 0; I < Desc.getNumOperands(); ++I) {
#if LLVM_VERSION_MAJOR >= 22
      const TargetRegisterClass *Class = TII.getRegClass(Desc, I);
#else
      const TargetRegisterClass *Class = TII.getRegClass(Desc, I, &TRI, MF);
#endif
      Operands.push_back(Array{Class ? lower(TRI.getRegClassName(Class)) : "",
                               Desc.getOperandConstraint(I, MCOI::TIED_TO),
                               Desc.getOperandConstraint(I, MCOI::EARLY_CLOBBER) != -1,
                               Desc.operands()[I].isPredicate(), Desc.operands()[I].isOptionalDef()});
    }
    Result.push_back(Array{TII.getName(Opcode), std::move(Set), Desc.getNumDefs(), std::move(Operands),
                           listed(Desc.implicit_uses()), listed(Desc.implicit_defs()), Desc.getSize()});
  }
  return Result;
}

static void addRegisters(Object &Facts, const TargetRegisterInfo &TRI) {
  Array Registers, Constants;
  Object Classes, Indices, Masks;
  std::vector<unsigned> Bits(TRI.getNumRegs());
  for (const TargetRegisterClass *Class : TRI.regclasses()) {
    unsigned Size = TRI.getRegSizeInBits(*Class).getKnownMinValue();
    for (MCPhysReg Reg : *Class)
      Bits[Reg] = std::max(Bits[Reg], Size);
    Classes[lower(TRI.getRegClassName(Class))] =
        Array{Size, Class->getLaneMask().getAsInteger(), Class->isAllocatable(), Class->CoveredBySubRegs,
              listed(*Class)};
  }
  for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg) {
    Array Units, Parts;
    for (MCRegUnitMaskIterator Unit(Reg, &TRI); Unit.isValid(); ++Unit)
      Units.push_back(Array{unsigned((*Unit).first), (*Unit).second.getAsInteger()});
    for (MCSubRegIndexIterator Part(Reg, &TRI); Part.isValid(); ++Part)
      Parts.push_back(Array{lower(TRI.getSubRegIndexName(Part.getSubRegIndex())), unsigned(Part.getSubReg())});
    Registers.push_back(Array{lower(TRI.getName(Reg)), Bits[Reg], std::move(Units), std::move(Parts)});
    if (TRI.isConstantPhysReg(Reg))
      Constants.push_back(Reg);
  }
  for (unsigned I = 1; I < TRI.getNumSubRegIndices(); ++I)
    Indices[lower(TRI.getSubRegIndexName(I))] =
        Array{TRI.getSubRegIndexLaneMask(I).getAsInteger(), TRI.getSubRegIdxOffset(I), TRI.getSubRegIdxSize(I)};
  for (auto [Name, Mask] : zip(TRI.getRegMaskNames(), TRI.getRegMasks())) {
    Array Preserved;
    for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
      if (!MachineOperand::clobbersPhysReg(Mask, Reg))
        Preserved.push_back(Reg);
    Masks[lower(Name)] = std::move(Preserved);
  }
  Facts["registers"] = std::move(Registers);
  Facts["constant"] = std::move(Constants);
  Facts["classes"] = std::move(Classes);
  Facts["subregisters"] = std::move(Indices);
  Facts["masks"] = std::move(Masks);
}

int main(int Count, char **Arguments) {
  if (Count != 6) {
    errs() << "usage: mir_facts all|conventions TRIPLE CPU FEATURES ABI\n";
    return 2;
  }
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
#if LLVM_VERSION_MAJOR >= 21
  Triple Name(Arguments[2]);
#else
  std::string Name(Arguments[2]);
#endif
  std::string Error;
  const Target *Found = TargetRegistry::lookupTarget(Name, Error);
  if (!Found) {
    errs() << Error << "\n";
    return 2;
  }
  TargetOptions Options;
  Options.MCOptions.ABIName = Arguments[5];
  TargetMachine *TM = Found->createTargetMachine(Name, Arguments[3], Arguments[4], Options, std::nullopt);
#if LLVM_VERSION_MAJOR >= 20
  MachineModuleInfo MMI(TM);
#else
  MachineModuleInfo MMI(static_cast<LLVMTargetMachine *>(TM));
#endif
  LLVMContext &Context = *new LLVMContext;
  Module &M = *new Module("facts", Context);
  M.setDataLayout(TM->createDataLayout());
  auto newFunction = [&]() -> Function & {
    return *Function::Create(FunctionType::get(Type::getVoidTy(Context), false), Function::ExternalLinkage, "f", M);
  };

  // One function needs no frame. The other needs both a frame pointer and a base pointer.
  Function &WithoutFrame = newFunction();
  WithoutFrame.addFnAttr("amdgpu-flat-work-group-size", "1,32"); // so that it may use every register
  MachineFunction &Lean = MMI.getOrCreateMachineFunction(WithoutFrame);
  Lean.getFrameInfo().setMaxCallFrameSize(0);
  Function &WithFrame = newFunction();
  WithFrame.addFnAttr("frame-pointer", "all");
  MachineFunction &Framed = MMI.getOrCreateMachineFunction(WithFrame);
  Framed.setHasInlineAsm(true); // PowerPC then reserves its TOC pointer
  Framed.getFrameInfo().CreateVariableSizedObject(Align(256), nullptr);
  Framed.getFrameInfo().CreateStackObject(1 << 16, Align(256), false);

  const TargetRegisterInfo &TRI = *Lean.getSubtarget().getRegisterInfo();
  Object Facts{{"llvm", LLVM_VERSION_MAJOR}};
  Facts["reserved"] = listed(TRI.getReservedRegs(Lean).set_bits());
  Facts["reserved_with_frame"] = listed(TRI.getReservedRegs(Framed).set_bits());
  Facts["stack_pointer"] = unsigned(Lean.getSubtarget().getTargetLowering()->getStackPointerRegisterToSaveRestore());
  Array Saved;
  for (const MCPhysReg *Reg = TRI.getCalleeSavedRegs(&Lean); Reg && *Reg; ++Reg)
    Saved.push_back(*Reg);
  Facts["callee_saved"] = std::move(Saved);
  if (StringRef(Arguments[1]) == "all") {
    Facts["opcodes"] = opcodes(Lean);
    addRegisters(Facts, TRI);
    const TargetInstrInfo &TII = *Lean.getSubtarget().getInstrInfo();
    Array CallFrame;
    for (unsigned Opcode : {TII.getCallFrameSetupOpcode(), TII.getCallFrameDestroyOpcode()})
      if (Opcode < TII.getNumOpcodes())
        CallFrame.push_back(TII.getName(Opcode));
    Facts["call_frame"] = std::move(CallFrame);
  }
  outs() << json::Value(std::move(Facts)) << "\n";
}
