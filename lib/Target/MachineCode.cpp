//===- MachineCode.cpp - From the LLVM dialect to an object ---------------===//

#include "vitattn/Target/MachineCode.h"

#include "CodeGeneration.h"
#include "PTX.h"
#include "Variants.h"

#include "vitattn/Conversion/Passes.h"
#include "vitattn/Runtime/Workspace.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace mlir::vitattn;

static constexpr StringLiteral kExportPrefix = "vitattn_api";

/// Code reaches its data through 32-bit offsets.
static constexpr size_t kMaxWeightBytes = 2'000'000'000;

/// The emitters have already tiled, unrolled and vectorised. What remains is to
/// put variables in registers and to simplify and hoist the address arithmetic.
static constexpr StringLiteral kPipeline =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "reassociate,loop-mssa(loop-rotate,licm),loop(indvars),early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg,adce)";

static std::unique_ptr<llvm::TargetMachine>
createBaselineMachine(const Architecture &architecture) {
  // By name, a back end that this LLVM lacks would not link.
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  return createMachine(architecture.triple, architecture.baselineCPU, "");
}

/// Removes the weights and returns them. LLVM's passes have no use for them,
/// and would take time over them.
static AsmResourceBlob takeWeights(ModuleOp module) {
  auto global = module.lookupSymbol<LLVM::GlobalOp>(kWeightsSymbol);
  if (!global)
    return {};
  DenseResourceElementsHandle handle =
      cast<DenseResourceElementsAttr>(global.getValueAttr()).getRawHandle();
  global.erase();
  return std::move(*handle.getBlob());
}

/// Only the kernels use the CPU's extensions. All else must run anywhere, in
/// order to report that they are missing.
static void targetKernels(llvm::Module &module, const CPU &cpu) {
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    function.setUWTableKind(llvm::UWTableKind::Default);
    if (function.getName().starts_with(kKernelPrefix)) {
      function.addFnAttr("target-features", cpu.features);
      function.addFnAttr("tune-cpu", cpu.name);
      function.addFnAttr("prefer-vector-width", "512");
    }
  }
}

static void linkRuntime(llvm::Module &module, StringRef bitcode) {
  std::unique_ptr<llvm::Module> runtime = llvm::cantFail(
      llvm::parseBitcodeFile({bitcode, "runtime"}, module.getContext()));
  runtime->setTargetTriple(module.getTargetTriple());
  link(module, std::move(runtime));
}

/// Exports the C interface under `name`, and hides all else, so that any number
/// of models link into one program.
static LogicalResult renameSymbols(llvm::Module &module, StringRef name,
                                   Location loc) {
  SmallVector<std::pair<llvm::GlobalValue *, std::string>> exports;
  for (llvm::GlobalValue &object : module.global_values()) {
    if (object.isDeclaration())
      continue;
    if (auto *defined = dyn_cast<llvm::GlobalObject>(&object))
      defined->setComdat(nullptr);
    object.setVisibility(llvm::GlobalValue::DefaultVisibility);
    object.setDSOLocal(true);
    if (StringRef suffix = object.getName();
        suffix.consume_front(kExportPrefix))
      exports.emplace_back(&object, (name + suffix).str());
    else if (!object.hasLocalLinkage())
      object.setLinkage(llvm::GlobalValue::InternalLinkage);
    object.setName(name + "." + object.getName().str());
  }
  auto libc = llvm::sys::DynamicLibrary::getPermanentLibrary("libc.so.6");
  for (auto &[object, symbol] : exports) {
    if (module.getNamedValue(symbol) || libc.getAddressOfSymbol(symbol.c_str()))
      return emitError(loc) << "the name '" << name << "' would redefine the C "
                            << "library's " << symbol << "; use another --name";
    object->setName(symbol);
  }
  return success();
}

MachineCode::MachineCode(const Architecture &architecture)
    : architecture(architecture),
      context(std::make_unique<llvm::LLVMContext>()),
      machine(createBaselineMachine(architecture)) {}

MachineCode::~MachineCode() = default;

uint64_t MachineCode::addWeights(AsmResourceBlob blob) {
  ArrayRef<char> known = weights.getData(), added = blob.getData();
  for (size_t offset : weightOffsets)
    if (known.drop_front(offset).take_front(added.size()) == added)
      return offset;

  size_t offset = weightOffsets.emplace_back(weightBytes);
  weightBytes += added.size();
  if (offset > 0) {
    AsmResourceBlob joined =
        HeapAsmResourceBlob::allocate(weightBytes, runtime::kCacheLine);
    llvm::copy(added, llvm::copy(known, joined.getMutableData().begin()));
    blob = std::move(joined);
  }
  weights = std::move(blob);
  return offset;
}

void MachineCode::attachWeights(StringRef name, bool externalWeights) {
  ArrayRef<char> embedded = weights.getData();
  if (!embedded.empty() &&
      (externalWeights || embedded.size() > kMaxWeightBytes)) {
    fileHeader.bytes = embedded.size();
    fileHeader.checksum =
        runtime::getChecksum(embedded.data(), embedded.size());
    embedded = {};
  }
  defineBytes(*module, kWeightsSymbol, embedded);
  defineBytes(*module, "vitattn_model_weight_bytes",
              getBytes(uint64_t(weightBytes)));
  defineBytes(*module, "vitattn_model_file_header", getBytes(fileHeader));
  std::string file = (name + ".weights").str();
  defineBytes(*module, "vitattn_model_file_name",
              {file.c_str(), file.size() + 1});
  if (!hasWeightFile())
    std::ignore = AsmResourceBlob(std::move(weights));
}

void MachineCode::emitWeightFile(raw_ostream &os) const {
  for (ArrayRef<char> bytes : {getBytes(fileHeader), weights.getData()})
    os.write(bytes.data(), bytes.size());
}

std::unique_ptr<MachineCode> MachineCode::create(ArrayRef<LoweredModel> models,
                                                 const std::optional<GPU> &gpu,
                                                 StringRef name,
                                                 bool externalWeights) {
  const Architecture &architecture = *models.front().cpu.architecture;
  std::unique_ptr<MachineCode> code(new MachineCode(architecture));
  SmallVector<Variant> variants;
  for (const auto &[module, cpu] : models) {
    uint64_t weightOffset = code->addWeights(takeWeights(*module));
    if (gpu && failed(takePTX(*module, *gpu, code->ptx)))
      return nullptr;
    std::unique_ptr<llvm::Module> ir =
        translate(*module, *code->context, *code->machine, name);
    if (!ir)
      return nullptr;
    targetKernels(*ir, cpu);
    optimize(*ir, *code->machine, kPipeline);
    variants.push_back({std::move(ir), cpu.featureMask, weightOffset});
  }

  code->module =
      gpu ? std::move(variants.front().module) : linkVariants(variants);
  llvm::Module &ir = *code->module;
  if (gpu)
    defineBytes(ir, "vitattn_model_ptx",
                {code->ptx.c_str(), code->ptx.size() + 1});
  code->attachWeights(name, externalWeights);
  runtime::Bitcode bitcode = architecture.getRuntime();
  linkRuntime(ir, gpu ? bitcode.cuda : bitcode.cpu);
  if (failed(renameSymbols(ir, name, models.front().module.get().getLoc())))
    return nullptr;
  return code;
}

void MachineCode::emit(Format format, llvm::raw_pwrite_stream &os) {
  if (format == Format::PTX)
    os << ptx;
  else if (format == Format::LLVMIR)
    module->print(os, /*AAW=*/nullptr);
  else
    generateCode(*module, *machine,
                 format == Format::Object ? llvm::CodeGenFileType::ObjectFile
                                          : llvm::CodeGenFileType::AssemblyFile,
                 os);
}
