// Main memory behind the overlay's AXI ports: fixed latency, and one budget of bandwidth for all.
//
// It also checks the masters' side of the protocol, and can stall channels at random and fail.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <map>
#include <random>
#include <vector>

struct Timing {
  uint32_t latency;              // cycles from an address to data, and from data to a response
  uint32_t millibytes_per_cycle; // over all ports together
  uint32_t max_burst;
  uint32_t stall_percent;
  uint32_t seed;
};

enum class Fault : uint32_t { none, read_error, write_error, hang, flipped_bit };

template <class Top> class Memory {
  static constexpr int kReadPorts = 3;
  static constexpr size_t kBursts = 8; // in flight on each port
  static constexpr size_t kBeat = PORT_BITS / 8;
  static constexpr int64_t kBeatCost = 1000 * kBeat;
  static constexpr uint8_t kOkay = 0, kSlaveError = 2, kDecodeError = 3;

  struct Burst {
    uint8_t *bytes; // null where nothing is mapped
    uint32_t beats;
    uint64_t due;
    std::vector<uint8_t> data;
  };
  struct Region {
    uint8_t *bytes;
    uint64_t size;
  };
  // An offer that was not taken, and so must be repeated unchanged.
  struct Offer {
    bool open = false;
    uint64_t words[3] = {};
  };

public:
  const char *violation = nullptr;

  Memory(Top &top, const Timing &timing) : top_(top), timing_(timing), random_(timing.seed) {}

  void map(uint64_t address, uint8_t *bytes, uint64_t size) { regions_[address] = {bytes, size}; }
  void unmap(uint64_t address) { regions_.erase(address); }

  // Fail once, after this many more beats of data.
  void inject(Fault fault, uint64_t beats) {
    fault_ = fault;
    beats_to_fault_ = beats;
  }

  void reset() {
    for (auto &queue : reads_) queue.clear();
    addressed_.clear();
    written_.clear();
    for (auto &offer : offers_) offer.open = false;
    hung_ = false;
    top_.m_ar_ready_i = top_.m_r_valid_i = top_.m_r_last_i = 0;
    top_.m_aw_ready_i = top_.m_w_ready_i = top_.m_b_valid_i = 0;
  }

  // Just before a rising edge: note the transfers that it makes.
  void sample() {
    for (int port = 0; port < kReadPorts; port++) {
      const uint64_t address = top_.m_ar_addr_o[port], length = top_.m_ar_len_o[port];
      if (taken(port, top_.m_ar_valid_o >> port & 1, top_.m_ar_ready_i >> port & 1, address, length))
        reads_[port].push_back(burst(address, length));
    }
    beats_taken_ = top_.m_r_valid_i & top_.m_r_ready_o;

    if (taken(3, top_.m_aw_valid_o, top_.m_aw_ready_i, top_.m_aw_addr_o, top_.m_aw_len_o))
      addressed_.push_back(burst(top_.m_aw_addr_o, top_.m_aw_len_o));
    uint64_t data[2] = {};
    std::memcpy(data, &top_.m_w_data_o, kBeat);
    if (taken(4, top_.m_w_valid_o, top_.m_w_ready_i, data[0], data[1], top_.m_w_last_o))
      take_beat(data, top_.m_w_last_o);
    answered_ = top_.m_b_valid_i && top_.m_b_ready_o;
  }

  // Just after it: set the inputs for the next cycle.
  void drive() {
    now_++;
    budget_ = std::min<int64_t>(budget_ + timing_.millibytes_per_cycle, 8 * kBeatCost);
    top_.m_r_valid_i &= ~beats_taken_;
    top_.m_ar_ready_i = 0;
    // The channel that is served first goes round, so that all get a share of the budget.
    const unsigned first = turn_;
    for (unsigned i = 0; i <= kReadPorts; i++) {
      const int channel = (first + i) % (kReadPorts + 1);
      if (channel < kReadPorts ? drive_read(channel) : drive_write()) turn_ = channel + 1;
    }
  }

private:
  bool willing() {
    return !hung_ && (timing_.stall_percent == 0 || random_() % 100 >= timing_.stall_percent);
  }

  bool strikes(Fault fault) {
    if (fault_ != fault || beats_to_fault_ > 0) return false;
    fault_ = Fault::none;
    return true;
  }

  void spend_beat() {
    budget_ -= kBeatCost;
    if (beats_to_fault_ > 0) beats_to_fault_--;
    hung_ |= strikes(Fault::hang);
  }

  bool taken(int channel, bool valid, bool ready, uint64_t a, uint64_t b, uint64_t c = 0) {
    Offer &offer = offers_[channel];
    if (offer.open && !(valid && offer.words[0] == a && offer.words[1] == b && offer.words[2] == c))
      violation = "an offer changed before it was taken";
    offer = {valid && !ready, {a, b, c}};
    return valid && ready;
  }

  Burst burst(uint64_t address, uint64_t length) {
    const uint64_t size = (length + 1) * kBeat;
    if (length >= timing_.max_burst) violation = "a burst is too long for the port";
    if (address % kBeat != 0) violation = "a burst is not aligned";
    if (address % 4096 + size > 4096) violation = "a burst crosses 4 KB";
    uint8_t *bytes = nullptr;
    auto region = regions_.upper_bound(address);
    if (region != regions_.begin()) {
      --region;
      if (address + size <= region->first + region->second.size)
        bytes = region->second.bytes + (address - region->first);
    }
    return {bytes, uint32_t(length + 1), now_ + timing_.latency, {}};
  }

  bool drive_read(int port) {
    auto &queue = reads_[port];
    if (queue.size() < kBursts && willing()) top_.m_ar_ready_i |= 1 << port;
    if (queue.empty() || top_.m_r_valid_i >> port & 1 || queue.front().due > now_) return false;
    if (budget_ < kBeatCost || !willing()) return false;

    Burst &front = queue.front();
    spend_beat();
    top_.m_r_resp_i[port] = strikes(Fault::read_error) ? kSlaveError : kOkay;
    if (front.bytes) {
      std::memcpy(&top_.m_r_data_i[port], front.bytes, kBeat);
      front.bytes += kBeat;
    } else {
      top_.m_r_resp_i[port] = kDecodeError;
    }
    const bool last = --front.beats == 0;
    top_.m_r_valid_i |= 1 << port;
    top_.m_r_last_i = (top_.m_r_last_i & ~(1 << port)) | last << port;
    if (last) queue.pop_front();
    return true;
  }

  void take_beat(uint64_t *data, bool last) {
    Burst &front = addressed_.front();
    spend_beat();
    data[0] ^= strikes(Fault::flipped_bit);
    const auto *bytes = reinterpret_cast<const uint8_t *>(data);
    front.data.insert(front.data.end(), bytes, bytes + kBeat);
    if (last != (--front.beats == 0)) violation = "WLAST is not on a burst's last beat";
    if (front.beats > 0) return;
    front.due = now_ + timing_.latency;
    written_.push_back(std::move(front));
    addressed_.pop_front();
  }

  // Data lands only with its response, so a program that does not wait for a store reads old data.
  bool drive_write() {
    top_.m_aw_ready_i = addressed_.size() + written_.size() < kBursts && willing();
    top_.m_w_ready_i = !addressed_.empty() && budget_ >= kBeatCost && willing();
    if (answered_) top_.m_b_valid_i = 0;
    if (!top_.m_b_valid_i && !written_.empty() && written_.front().due <= now_ && willing()) {
      const Burst &front = written_.front();
      if (front.bytes) std::memcpy(front.bytes, front.data.data(), front.data.size());
      const uint8_t response = strikes(Fault::write_error) ? kSlaveError : kOkay;
      top_.m_b_resp_i = front.bytes ? response : kDecodeError;
      top_.m_b_valid_i = 1;
      written_.pop_front();
    }
    return top_.m_w_ready_i && top_.m_w_valid_o;
  }

  Top &top_;
  Timing timing_;
  std::minstd_rand random_;
  std::map<uint64_t, Region> regions_;
  std::deque<Burst> reads_[kReadPorts], addressed_, written_;
  Offer offers_[kReadPorts + 2];
  uint64_t now_ = 0, beats_to_fault_ = 0;
  int64_t budget_ = 0;
  unsigned turn_ = 0, beats_taken_ = 0;
  Fault fault_ = Fault::none;
  bool answered_ = false, hung_ = false;
};
