// Runs four kernels that CMake compiled and embedded, and checks each against the host.

#include <wave/wave.hpp>

#include <iostream>
#include <numeric>

#include "histogram.wbin.h"
#include "matmul.wbin.h"
#include "reduction.wbin.h"
#include "vector_add.wbin.h"

namespace {

// Small whole numbers, whose sums are exact in any order.
template <class T> std::vector<T> pattern(std::size_t count, std::size_t period) {
    std::vector<T> values(count);
    for (std::size_t i = 0; i < count; ++i) {
        values[i] = static_cast<T>(i % period);
    }
    return values;
}

bool vector_add(const wave::Device& device) {
    const std::size_t n = 1000;
    const auto a = pattern<float>(n, 7);
    const auto b = pattern<float>(n, 11);
    const auto out = wave::Buffer<float>::zeros(device, n);
    wave::Module::from_bytes(vector_add_wbin).kernel().launch(device, wave::Launch::size(n), a, b, out, n);

    std::vector<float> expected(n);
    for (std::size_t i = 0; i < n; ++i) {
        expected[i] = a[i] + b[i];
    }
    return out.to_vector() == expected;
}

bool reduction(const wave::Device& device) {
    const auto values = pattern<float>(100'000, 13);
    std::vector<float> sums(8);
    wave::Module::from_bytes(reduction_wbin).kernel().launch(device, wave::Launch::grid(sums.size()), values, sums);
    return std::accumulate(sums.begin(), sums.end(), 0.0) == std::accumulate(values.begin(), values.end(), 0.0);
}

bool histogram(const wave::Device& device) {
    const auto data = pattern<std::uint8_t>(100'000, 251);
    std::vector<std::uint32_t> counts(256);
    wave::Module::from_bytes(histogram_wbin).kernel().launch(device, wave::Launch::grid(8), data, counts);

    std::vector<std::uint32_t> expected(256);
    for (const std::uint8_t byte : data) {
        ++expected[byte];
    }
    return counts == expected;
}

bool matmul(const wave::Device& device) {
    const std::size_t rows = 37, depth = 50, columns = 21;
    const auto a = pattern<float>(rows * depth, 7);
    const auto b = pattern<float>(depth * columns, 11);
    std::vector<float> c(rows * columns);
    const auto product = wave::Module::from_bytes(matmul_wbin).kernel();
    product.launch(device, wave::Launch::size(columns, rows), a, b, c, rows, depth, columns);

    std::vector<float> expected(c.size());
    for (std::size_t i = 0; i < c.size(); ++i) {
        for (std::size_t k = 0; k < depth; ++k) {
            expected[i] += a[i / columns * depth + k] * b[k * columns + i % columns];
        }
    }
    return c == expected;
}

void report(const std::string& name, bool is_right) {
    if (!is_right) {
        throw std::runtime_error(name + " differs from the host");
    }
    std::cout << name << " matches the host\n";
}

}  // namespace

int main() try {
    const auto device = wave::Device::detect();
    std::cout << "C++ on " << device.name() << '\n';
    report("vector add", vector_add(device));
    report("reduction", reduction(device));
    report("histogram", histogram(device));
    report("matmul", matmul(device));
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
