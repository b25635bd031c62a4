//===- MemoryInstructions.cpp - Loads, stores and cp.async ----------------===//

#include "Block.h"
#include "Lanewise.h"

#include <cstring>

using namespace mlir::vitattn;
using namespace mlir::vitattn::emulator;

namespace {
/// The `mode` of a load or a store.
enum Space : uint8_t { Global, Parameter, Shared, Generic };
} // namespace

static Space takeSpace(Decoder &decoder) {
  if (decoder.takeShared())
    return Shared;
  return Space(decoder.takeOneOf({"global", "param"}).value_or(Generic));
}

static uint64_t getWindow(unsigned space) {
  return space == Shared      ? kSharedWindow
         : space == Parameter ? kParameterWindow
                              : 0;
}

static bool isShared(unsigned space, uint64_t address) {
  return space == Shared || (space == Generic && isInSharedWindow(address));
}

/// Returns where one lane's bytes are, or null after failing.
static uint8_t *locate(Warp &warp, unsigned lane, unsigned space,
                       uint64_t address, unsigned bytes, Access::Kind kind) {
  if (isShared(space, address))
    return warp.block.shared.access(
        warp, warp.makeAccess(kind, kLaneBits[lane]), address, bytes);
  return warp.block.access(warp, lane, address + getWindow(space), bytes,
                           /*allowsParameters=*/kind == Access::Read &&
                               space != Global);
}

template <typename T, unsigned Count>
static void load(Warp &warp, const Instruction &instruction, LaneMask mask) {
  Lanes<uint64_t> addresses = warp.readAddresses(instruction.values.back());
  std::array<Lanes<T>, Count> elements{};
  forEachLane(mask, [&](unsigned lane) {
    if (uint8_t *data = locate(warp, lane, instruction.mode, addresses[lane],
                               Count * sizeof(T), Access::Read))
      for (unsigned index = 0; index < Count; ++index)
        std::memcpy(&elements[index][lane], data + index * sizeof(T),
                    sizeof(T));
  });
  for (unsigned index = 0; index < Count; ++index)
    warp.write(instruction.values[index], elements[index], mask);
}

template <typename T, unsigned Count>
static void store(Warp &warp, const Instruction &instruction, LaneMask mask) {
  Lanes<uint64_t> addresses = warp.readAddresses(instruction.values.front());
  Lanes<std::array<T, Count>> vectors;
  for (unsigned index = 0; index < Count; ++index) {
    Lanes<T> elements = warp.read<T>(instruction.values[1 + index]);
    for (unsigned lane = 0; lane < kLanes; ++lane)
      vectors[lane][index] = elements[lane];
  }
  constexpr unsigned kBytes = Count * sizeof(T);
  forEachLane(mask, [&](unsigned lane) {
    if (isShared(instruction.mode, addresses[lane]))
      warp.block.shared.store(warp, lane, addresses[lane], &vectors[lane],
                              kBytes);
    else if (uint8_t *data = locate(warp, lane, instruction.mode,
                                    addresses[lane], kBytes, Access::Write))
      std::memcpy(data, &vectors[lane], kBytes);
  });
}

template <unsigned Count>
static Handler decodeElements(Decoder &decoder, bool isLoad) {
  if (!(isLoad ? decoder.hasResultAndOperands({Count, 1})
               : decoder.hasOperands({1, Count})))
    return nullptr;
  return withInteger<true>(
      decoder.instruction.type, [&]<typename T>(T) -> Handler {
        if constexpr (Count * sizeof(T) > 16)
          return nullptr;
        else
          return isLoad ? load<T, Count>
                        : store<std::make_unsigned_t<T>, Count>;
      });
}

static void takeCacheHints(Decoder &decoder) {
  decoder.takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  decoder.takeOneOf({"L1::evict_normal", "L1::evict_first", "L1::evict_last",
                     "L1::no_allocate"});
  decoder.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
}

static Handler decodeLoadOrStore(Decoder &decoder, bool isLoad) {
  Instruction &instruction = decoder.instruction;
  instruction.mode = takeSpace(decoder);
  if (!decoder.takeType(instruction.type) ||
      (!isLoad && instruction.mode == Parameter))
    return nullptr;
  if (isLoad && instruction.mode == Global)
    decoder.take("nc");
  takeCacheHints(decoder);
  return decoder.take("v4")   ? decodeElements<4>(decoder, isLoad)
         : decoder.take("v2") ? decodeElements<2>(decoder, isLoad)
                              : decodeElements<1>(decoder, isLoad);
}

template <bool IsToGeneric>
static void convertAddress(Warp &warp, const Instruction &instruction,
                           LaneMask mask) {
  Lanes<uint64_t> addresses = warp.readAddresses(instruction.values[1]);
  uint64_t window = getWindow(instruction.mode);
  for (uint64_t &address : addresses)
    address += IsToGeneric ? window : -window;
  warp.write(instruction.values[0], addresses, mask);
}

/// The bytes move at once, but any access to them fails until the wait.
static void startCopy(Warp &warp, const Instruction &instruction,
                      LaneMask mask) {
  Lanes<uint64_t> targets = warp.readAddresses(instruction.values[0]);
  Lanes<uint64_t> sources = warp.readAddresses(instruction.values[1]);
  uint32_t bytes = warp.readUniform(instruction.values[2], mask);
  Lanes<uint32_t> sourceBytes = warp.read<uint32_t>(instruction.values.back());
  if (bytes != 16 && (instruction.mode || (bytes != 4 && bytes != 8))) {
    warp.fail(IllegalInstruction, std::countr_zero(mask),
              "this cp.async cannot copy " + llvm::Twine(bytes) + " bytes");
    return;
  }
  forEachLane(mask, [&](unsigned lane) {
    uint32_t present = sourceBytes[lane];
    if (present > bytes) {
      warp.fail(IllegalInstruction, lane,
                "cp.async has a source size larger than its copy size");
      return;
    }
    // With nothing to read, the source may point anywhere.
    uint8_t *source = warp.block.memory.find(sources[lane], present);
    if (present &&
        !warp.checkAddress(lane, "global", sources[lane], bytes, source))
      return;
    uint8_t *target =
        locate(warp, lane, Shared, targets[lane], bytes, Access::PendingCopy);
    if (!target)
      return;
    std::fill(std::copy_n(source, present, target), target + bytes, 0);
    CopyGroups &groups = warp.copyGroups;
    groups.pending.push_back({uint32_t(targets[lane]), groups.committed[lane],
                              instruction.line, uint8_t(lane), uint8_t(bytes)});
  });
}

static void commitCopies(Warp &warp, const Instruction &, LaneMask mask) {
  forEachLane(mask, [&](unsigned lane) { ++warp.copyGroups.committed[lane]; });
}

/// Without an operand, it also waits for the copies that are in no group.
static void waitForCopies(Warp &warp, const Instruction &instruction,
                          LaneMask mask) {
  uint32_t allowed = 0;
  if (instruction.values.empty())
    commitCopies(warp, instruction, mask);
  else
    allowed = warp.readUniform(instruction.values[0], mask);
  CopyGroups &groups = warp.copyGroups;
  llvm::erase_if(groups.pending, [&](const CopyGroups::Copy &copy) {
    if (!(mask & kLaneBits[copy.lane]) ||
        copy.group + allowed >= groups.committed[copy.lane])
      return false;
    Access write = warp.makeAccess(Access::Write, kLaneBits[copy.lane]);
    write.line = copy.line;
    warp.block.shared.land(write, copy.address, copy.bytes);
    return true;
  });
}

static Handler decodeCopy(Decoder &decoder) {
  if (decoder.takeOpcode("commit_group"))
    return decoder.hasOperands({}) ? commitCopies : nullptr;
  if (decoder.takeOpcode("wait_group"))
    return decoder.hasOperands({1}) ? waitForCopies : nullptr;
  if (decoder.takeOpcode("wait_all"))
    return decoder.hasOperands({}) ? waitForCopies : nullptr;
  std::optional<uint8_t> bypassesL1 = decoder.takeOneOf({"ca", "cg"});
  if (!bypassesL1 || !decoder.takeShared() || !decoder.take("global"))
    return nullptr;
  decoder.instruction.mode = *bypassesL1;
  takeCacheHints(decoder);
  return decoder.hasOperands({1, 1, 1}) || decoder.hasOperands({1, 1, 1, 1})
             ? startCopy
             : nullptr;
}

Handler emulator::decodeMemory(Decoder &decoder) {
  if (decoder.takeOpcode("ld"))
    return decodeLoadOrStore(decoder, /*isLoad=*/true);
  if (decoder.takeOpcode("st"))
    return decodeLoadOrStore(decoder, /*isLoad=*/false);
  if (decoder.takeOpcode("cp.async"))
    return decoder.target.capability >= 80 ? decodeCopy(decoder) : nullptr;
  if (!decoder.takeOpcode("cvta") || !decoder.take("u64") ||
      !decoder.hasSources(1))
    return nullptr;
  decoder.instruction.mode = takeSpace(decoder);
  return decoder.take("to") ? convertAddress<false> : convertAddress<true>;
}
