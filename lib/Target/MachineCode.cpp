//===- MachineCode.cpp - From the LLVM dialect to an object ---------------===//

#include "vitattn/Target/MachineCode.h"

#include "CodeGeneration.h"
#include "PTX.h"

#include "vitattn/Conversion/Passes.h"
#include "vitattn/Runtime/Bitcode.h"
#include "vitattn/Runtime/Workspace.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace mlir::vitattn;

static constexpr StringLiteral kTriple = "x86_64-unknown-linux-gnu";
static constexpr StringLiteral kExportPrefix = "vitattn_api";

/// Code reaches its data through 32-bit offsets.
static constexpr size_t kMaxWeightBytes = 2'000'000'000;

/// The emitters have already tiled, unrolled and vectorised. What remains is to
/// put variables in registers and to simplify and hoist the address arithmetic.
static constexpr StringLiteral kPipeline =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "reassociate,loop-mssa(loop-rotate,licm),loop(indvars),early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg,adce)";

static std::unique_ptr<llvm::TargetMachine> createHostMachine() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();
  return createMachine(kTriple, "x86-64", "");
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

template <typename T>
static ArrayRef<char> getBytes(const T &object) {
  return {reinterpret_cast<const char *>(&object), sizeof(object)};
}

static void defineBytes(llvm::Module &module, StringRef name,
                        ArrayRef<char> bytes) {
  llvm::Constant *value =
      llvm::ConstantDataArray::get(module.getContext(), bytes);
  llvm::GlobalVariable *global =
      module.getOrInsertGlobal(name, value->getType());
  global->setInitializer(value);
  global->setConstant(true);
  global->setAlignment(llvm::Align(runtime::kCacheLine));
}

static void linkRuntime(llvm::Module &module, StringRef bitcode) {
  std::unique_ptr<llvm::Module> runtime = llvm::cantFail(
      llvm::parseBitcodeFile({bitcode, "runtime"}, module.getContext()));
  runtime->setTargetTriple(module.getTargetTriple());
  [[maybe_unused]] bool failed =
      llvm::Linker::linkModules(module, std::move(runtime));
  assert(!failed && "the runtime and the generated code disagree");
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
  for (auto &[object, symbol] : exports) {
    if (module.getNamedValue(symbol))
      return emitError(loc) << "the name '" << name << "' would redefine the C "
                            << "library's " << symbol << "; use another --name";
    object->setName(symbol);
  }
  return success();
}

MachineCode::MachineCode()
    : context(std::make_unique<llvm::LLVMContext>()),
      machine(createHostMachine()) {}

MachineCode::~MachineCode() = default;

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
              getBytes(uint64_t(weights.getData().size())));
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

std::unique_ptr<MachineCode> MachineCode::create(ModuleOp module,
                                                 const CPU &cpu,
                                                 const std::optional<GPU> &gpu,
                                                 StringRef name,
                                                 bool externalWeights) {
  std::unique_ptr<MachineCode> code(new MachineCode);
  code->weights = takeWeights(module);
  if (gpu && failed(takePTX(module, *gpu, code->ptx)))
    return nullptr;
  code->module = translate(module, *code->context, *code->machine, name);
  if (!code->module)
    return nullptr;
  llvm::Module &ir = *code->module;
  targetKernels(ir, cpu);
  optimize(ir, *code->machine, kPipeline);
  if (gpu)
    defineBytes(ir, "vitattn_model_ptx",
                {code->ptx.c_str(), code->ptx.size() + 1});
  else
    defineBytes(ir, "vitattn_model_features", getBytes(cpu.featureMask));
  code->attachWeights(name, externalWeights);
  linkRuntime(ir, gpu ? runtime::getCUDABitcode() : runtime::getCPUBitcode());
  if (failed(renameSymbols(ir, name, module.getLoc())))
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
