// A .wbin is the same in every SDK.
//
//   portable ../kernels/matmul.cpp matmul.wbin    compiles and saves
//   portable matmul.wbin                          runs that file, whichever SDK saved it

#include <wave/wave.hpp>

#include <fstream>
#include <iostream>
#include <sstream>

int main(int count, char** arguments) try {
    if (count == 3) {
        std::ostringstream source;
        source << std::ifstream(arguments[1]).rdbuf();
        wave::Module::compile(source.str()).save(arguments[2]);
        return 0;
    }
    if (count != 2) {
        throw std::runtime_error("usage: portable [SOURCE] WBIN");
    }
    const std::vector<float> a{1, 2, 3, 4, 5, 6};
    const std::vector<float> b{7, 8, 9, 10, 11, 12};
    std::vector<float> c(4);
    const auto product = wave::Module::load(arguments[1]).kernel("tiled_product");
    product.launch(wave::Device::detect(), wave::Launch::size(2, 2), a, b, c, 2, 3, 2);
    std::cout << c[0] << ' ' << c[1] << ' ' << c[2] << ' ' << c[3] << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
